/*
 * A step is entered by the first generator's frame that runs while asyncio has its task as the
 * current one. That is the task's own coroutine, except that throw() runs the innermost frame
 * first, and then each outer one by itself. Those are entered where they were suspended.
 */
#include "hook/task_events.h"

#include "hook/roles.h"
#include "hook/stack.h"
#include "hook/task_discovery.h"
#include "hook/tasks.h"

#define CODE_IS_COROUTINE 0x80
#define CODE_IS_ASYNC_GENERATOR 0x200
/* From 3.11: from a SEND to the end of the YIELD_VALUE after it. */
#define DELEGATION_MAX_BYTES 6

/* Inside a step, only an eager task, a nested loop or a collection gets to another task's frame. */
static bool may_be_other_task(const struct hook_thread *thread, const PyObject *code,
			      const struct step_entry *entry)
{
	__s32 flags = int_field(code, hook.layout.code_flags);

	if (!(flags & CODE_IS_COROUTINE))
		return flags & CODE_IS_ASYNC_GENERATOR && hook.has_monitoring;
	if (thread->top->kind == OPEN_COLLECTION ||
	    (entry->kind == EVENT_CALL && hook.has_monitoring))
		return true;

	const void *caller = shown_frame(field(entry->frame, hook.layout.frame_previous));

	return !caller || !is_resumable(code_of_frame(caller));
}

static __u32 enter_generator(struct hook_thread *thread, const PyObject *code,
			     const struct step_entry *entry)
{
	if (thread->tasks.running_task && !may_be_other_task(thread, code, entry))
		return NO_PLACE;

	bool is_coroutine = int_field(code, hook.layout.code_flags) & CODE_IS_COROUTINE;

	if (is_coroutine && !asyncio_find())
		return NO_PLACE;

	PyObject *task = discovery_current_task(thread);
	struct task_facts facts;
	__u32 place = NO_PLACE;

	if (task && task != thread->tasks.running_task && asyncio_read_task(task, &facts)) {
		emit(thread, EVENT_MARK, 0);
		place = tasks_enter_step(thread, &facts, entry);
		emit(thread, EVENT_OVERHEAD, 0);
	}
	if (!place && is_coroutine && entry->kind == EVENT_RESUME)
		tasks_end_abandoned(thread, entry->frame);
	return place;
}

/*
 * The coroutines that resume straight after a task's own are those that it waited in. A generator
 * may only be asked for its next item. `code` is NULL for any event but a resume.
 */
static void place_wait(struct hook_thread *thread, const PyObject *code, __u64 id)
{
	struct thread_tasks *own = &thread->tasks;
	bool goes_on = code && int_field(code, hook.layout.code_flags) & CODE_IS_COROUTINE;

	if (!tasks_lock(thread))
		return;
	if (code)
		own->unplaced_under =
			place_of_callee(own->unplaced_under, goes_on ? id : TRACE_UNKNOWN);
	if (!goes_on) {
		tally_at(tally_of(thread, own->unplaced_under))->awaiting_ticks +=
			own->unplaced_ticks;
		own->unplaced_ticks = 0;
	}
	tasks_unlock(thread);
}

/* A thread may have waited for the lock while another paused. It must then resend its stack. */
static bool is_up_to_date(const struct hook_thread *thread)
{
	return thread->stack_epoch == read_once(process.epoch);
}

bool tasks_before_call(struct hook_thread *thread, const void *frame, const PyObject *code,
		       __u64 id, enum trace_event_kind kind)
{
	__u32 place = NO_PLACE;

	discovery_catch_up(thread);
	/* That can allocate, and a collection in a thread with no open call enters this frame
	 * early. */
	if (!likely(thread->top->frame != frame))
		stack_match(thread, field(frame, hook.layout.frame_previous));
	thread->tasks.yield.to_frame = NULL;
	if (!likely(!thread->tasks.unplaced_ticks))
		place_wait(thread, kind == EVENT_RESUME ? code : NULL, id);
	if (is_resumable(code))
		place = enter_generator(thread, code, &(struct step_entry){ frame, id, kind });
	else if (role_of(id) == ROLE_ADDS_WEAKLY)
		discovery_take_registered_task(thread, frame);
	else if (role_of(id) == ROLE_MAKES_WORK)
		discovery_take_work(thread, frame);
	else if (role_of(id) == ROLE_RUNS_WORK)
		place = tasks_enter_work(thread, frame);
	if (place)
		stack_push(thread, call_for_place(frame, place), EVENT_CARRY);
	return is_up_to_date(thread);
}

static long position_of(const void *frame)
{
	return hook.layout.code_first_traceable == PY_ABSENT
		       ? int_field(frame, hook.layout.frame_instruction)
		       : (long)field(frame, hook.layout.frame_instruction);
}

/* `for future in generator(): await future` yields the same object too, but further on. */
static bool passes_on(const struct yield *yield, const void *frame, const PyObject *yielded)
{
	if (yield->to_frame != frame || yield->value != yielded)
		return false;

	long distance = position_of(frame) - yield->to_position;

	return hook.layout.code_first_traceable == PY_ABSENT
		       ? distance <= 0 && distance >= -2
		       : distance >= 0 && distance <= DELEGATION_MAX_BYTES;
}

/* A task is suspended in the first of the frames that yield the same object one after another. */
static void follow_yield(struct hook_thread *thread, const void *frame, const PyObject *yielded)
{
	struct yield *yield = &thread->tasks.yield;

	if (!passes_on(yield, frame, yielded) && tasks_lock(thread)) {
		*yield = (struct yield){ .value = yielded,
					 .frame = frame,
					 .place = place_of_open_call(thread, thread->top) };
		tasks_unlock(thread);
	}
	yield->to_frame = shown_frame(field(frame, hook.layout.frame_previous));
	yield->to_position = yield->to_frame ? position_of(yield->to_frame) : 0;
}

void tasks_leave(struct hook_thread *thread, const void *frame, const PyObject *yielded)
{
	struct thread_tasks *own = &thread->tasks;

	if (thread->top->frame != frame)
		stack_match(thread, frame);
	discovery_catch_up(thread);
	if (!likely(!own->unplaced_ticks))
		place_wait(thread, NULL, 0);
	if (yielded && own->running_task)
		follow_yield(thread, frame, yielded);
	else
		own->yield.to_frame = NULL;
	if (!is_up_to_date(thread))
		return;
	stack_leave(thread, frame);
	if (likely(own->entry_frame != frame))
		return;
	tasks_end_step(thread, frame, yielded && !coroutine_is_item(yielded));
	own->yield.to_frame = NULL;
	/* The newest task may be about to go, and another to get its address. */
	own->newest_link = yielded ? own->newest_link : NULL;
	emit(thread, EVENT_OVERHEAD, 0);
	if (thread->top->kind == OPEN_PLACE && thread->top->frame == frame && is_up_to_date(thread))
		stack_pop(thread);
}
