/*
 * A step is entered by the first generator's frame that runs while asyncio has its task as the
 * current one. That is the task's own coroutine, except that throw() runs the innermost frame
 * first, and then each outer one by itself. Those are entered where they were suspended.
 */
#include "hook/tasks.h"

#include "hook/stack.h"
#include "hook/task_discovery.h"

#define CODE_IS_COROUTINE 0x80
#define CODE_IS_ASYNC_GENERATOR 0x200
/* From 3.11: from a SEND to the end of the YIELD_VALUE after it. */
#define DELEGATION_MAX_BYTES 6

void tasks_drop(void)
{
	following = (struct following){ following.area_cnt + 1, following.record_era + 1 };
}

bool tasks_begin(bool may_have_older_tasks)
{
	if (!memory_reach(BLOCK_TASK_AREA, 0))
		return false;
	places_begin();
	records_begin();
	following = (struct following){ following.area_cnt + 1, following.record_era + 1,
					read_ticks(), may_have_older_tasks };
	return true;
}

void tasks_forget(void)
{
	if (task_area() && !read_once(task_area()->is_stopped))
		records_end_all();
	following = (struct following){ following.area_cnt, following.record_era + 1, read_ticks(),
					true };
}

static void set_running(struct thread_tasks *own, __u32 index)
{
	const struct task_record *record = record_at(index);

	own->running = index;
	own->running_task = record ? record->task : NULL;
	own->entry_frame = record ? record->frame : NULL;
	own->switched_place = NO_PLACE;
}

static __u32 enter(struct hook_thread *thread, struct task_record *record, const void *frame)
{
	record->frame = frame;
	record->outer = thread->tasks.running;
	record->is_entered = true;
	record->entry_event_cnt = thread->buffer->head.written_cnt;
	record->entry_batch_ticks = thread->batch_ticks;
	set_running(&thread->tasks, record->index);
	return record->place;
}

static struct task_record *leave(struct hook_thread *thread)
{
	struct task_record *record = record_at(thread->tasks.running);

	record->is_entered = false;
	set_running(&thread->tasks, record->outer);
	return record;
}

static void end(struct task_record *record)
{
	record_set_state(record, TASK_UNSEEN, 0, read_ticks());
	record_remove(record);
}

struct entry {
	const void *frame;
	__u64 id;
	enum trace_event_kind kind; /* EVENT_CARRY for a step that was open already */
};

/* A finalizer can close any generator while a task is the current one. */
static bool is_step_of(const struct task_record *record, const struct task_facts *facts,
		       const struct entry *entry)
{
	if (record && record->is_entered)
		return false;
	if (!facts->frame || facts->frame == entry->frame)
		return true;
	if (!record || record->state == TASK_NEW)
		return facts->has_run && entry->kind == EVENT_RESUME;
	return record->state != TASK_WAITING || record->frame == entry->frame;
}

static struct task_record *add_unseen_task(struct hook_thread *thread,
					   const struct task_facts *facts,
					   const struct entry *entry)
{
	struct task_record *record = discovery_add(facts);

	/* Any other new task was registered, so this one begins eagerly, inside its creator. */
	if (record && (entry->kind == EVENT_CALL || record->is_foreign) && hook.has_monitoring &&
	    !task_area()->refused_cnt) {
		record_set_creator(thread, record);
		record->awaits_registration = true;
	}
	return record;
}

static void begin_first_step(struct hook_thread *thread, struct task_record *record,
			     const struct entry *entry)
{
	/* A task of asend() or aclose() begins with a resume. */
	bool is_new = entry->kind == EVENT_CALL || record->creator != UNKNOWN_PLACE;

	if (is_new)
		tally_at(tally_of(thread, record->home))->task_cnt++;
	if (is_new || entry->kind != EVENT_RESUME || !following.may_have_older_tasks ||
	    task_area()->refused_cnt)
		return;

	/* It has been waiting since tracing began, and its frames no longer say where. */
	if (record->key == entry->frame) {
		thread->tasks.unplaced_ticks = excess_u64(read_ticks(), following.since_ticks);
		thread->tasks.unplaced_under = place_of_callee(record->home, entry->id);
		return;
	}
	record->place = place_of_callee(record->home, TRACE_UNKNOWN);
	record_set_state(record, TASK_WAITING, tally_of(thread, record->place),
			 following.since_ticks);
}

static __u32 begin_step(struct hook_thread *thread, struct task_record *record,
			const struct entry *entry)
{
	if (record->state == TASK_NEW)
		begin_first_step(thread, record, entry);
	if (record->state == TASK_UNSEEN)
		record_set_state(record, TASK_WAITING, tally_of(thread, record->home),
				 record->since_ticks);
	if (record->state != TASK_STEPPING)
		record_set_state(record, TASK_STEPPING, tally_of(thread, record->home),
				 read_ticks());
	if (record->key == entry->frame)
		record->place = record->home;
	else if (entry->kind == EVENT_RESUME)
		record->place = place_above_call(record->place, entry->id) ?: record->place;
	return enter(thread, record, entry->frame);
}

/* Returns the place to enter, or NO_PLACE. */
static __u32 enter_task(struct hook_thread *thread, const struct task_facts *facts,
			const struct entry *entry)
{
	if (!tasks_lock(thread))
		return NO_PLACE;

	struct task_record *record = discovery_find(facts);

	if (!is_step_of(record, facts, entry))
		record = NULL;
	else if (!record)
		record = add_unseen_task(thread, facts, entry);
	if (record && !record->home) {
		tasks_unlock(thread);

		struct task_names names = discovery_name_task(facts, entry->id);

		if (!tasks_lock(thread))
			return NO_PLACE;
		discovery_give_home(record, names);
	}

	__u32 place = record ? begin_step(thread, record, entry) : NO_PLACE;

	tasks_unlock(thread);
	return place;
}

/* A task that nothing refers to any more is collected, and its coroutine closed. */
static void end_abandoned_task(struct hook_thread *thread, const void *frame)
{
	if (!tasks_lock(thread))
		return;

	struct task_record *record = record_find(frame);

	if (record && record->state == TASK_WAITING)
		end(record);
	tasks_unlock(thread);
}

/* Inside a step, only an eager task, a nested loop or a collection gets to another task's frame. */
static bool may_be_other_task(const struct hook_thread *thread, const PyObject *code,
			      const struct entry *entry)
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
			     const struct entry *entry)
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
		place = enter_task(thread, &facts, entry);
		emit(thread, EVENT_OVERHEAD, 0);
	}
	if (!place && is_coroutine && entry->kind == EVENT_RESUME)
		end_abandoned_task(thread, entry->frame);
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

static __u32 enter_work(struct hook_thread *thread, const void *frame)
{
	if (!tasks_lock(thread))
		return NO_PLACE;

	struct task_record *record = discovery_find_work(frame);
	__u32 place = record ? enter(thread, record, frame) : NO_PLACE;

	tasks_unlock(thread);
	return place;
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
		place = enter_generator(thread, code, &(struct entry){ frame, id, kind });
	else if (role_of(id) == ROLE_ADDS_WEAKLY)
		discovery_take_registered_task(thread, frame);
	else if (role_of(id) == ROLE_MAKES_WORK)
		discovery_take_work(thread, frame);
	else if (role_of(id) == ROLE_RUNS_WORK)
		place = enter_work(thread, frame);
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

/* By the rule that the recorder has for functions, or a call would outlast the tasks it started. */
static void take_out_overhead(const struct hook_thread *thread, struct task_record *record)
{
	const struct hook_call_cost *cost = &hook.status.call_cost;
	__u64 call_ticks = cost->inner_ticks + cost->outer_ticks;
	__u64 step_ticks = excess_u64(read_ticks(), record->since_ticks);
	__u64 batch_ticks = min_u64(thread->batch_ticks - record->entry_batch_ticks, step_ticks);
	__u64 call_cnt = (thread->buffer->head.written_cnt - record->entry_event_cnt) / 2;
	__u64 most_call_cnt =
		(step_ticks - batch_ticks) / max_u64(call_ticks + cost->plain_ticks, 1);
	__u64 overhead_ticks = batch_ticks + min_u64(call_cnt, most_call_cnt) * call_ticks;

	write_once(record->start_ticks, record->start_ticks + overhead_ticks);
	write_once(record->since_ticks, record->since_ticks + overhead_ticks);
}

static void end_step(struct hook_thread *thread, const void *frame, bool is_suspended)
{
	if (!tasks_lock(thread))
		return;

	struct task_record *record = leave(thread);

	if (record->state == TASK_STEPPING)
		take_out_overhead(thread, record);
	if (record->task && is_suspended) {
		record->frame = thread->tasks.yield.frame;
		record->place = thread->tasks.yield.place;
		record_set_state(record, TASK_WAITING, tally_of(thread, record->place),
				 read_ticks());
	} else if (record->is_foreign) {
		record_set_state(record, TASK_UNSEEN, 0, read_ticks());
	} else if (!record->task || record->key == frame) {
		end(record);
	}
	tasks_unlock(thread);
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
	end_step(thread, frame, yielded && !coroutine_is_item(yielded));
	own->yield.to_frame = NULL;
	/* The newest task may be about to go, and another to get its address. */
	own->newest_link = yielded ? own->newest_link : NULL;
	emit(thread, EVENT_OVERHEAD, 0);
	if (thread->top->kind == OPEN_PLACE && thread->top->frame == frame && is_up_to_date(thread))
		stack_pop(thread);
}

static bool has_frame(const void *const *frames, size_t frame_cnt, const void *frame)
{
	while (frame_cnt && frames[frame_cnt - 1] != frame)
		frame_cnt--;
	return frame_cnt;
}

/*
 * A step whose frame is gone has either switched to another greenlet, which goes on from where it
 * was, or has ended unseen.
 */
static __u32 check_open_steps(struct hook_thread *thread, const PyObject *task,
			      const void *const *frames, size_t frame_cnt)
{
	struct thread_tasks *own = &thread->tasks;

	while (own->running && !has_frame(frames, frame_cnt, own->entry_frame)) {
		if (!own->running_task || own->running_task == task) {
			own->switched_place =
				own->switched_place ?: place_of_open_call(thread, thread->top);
			return own->switched_place;
		}

		struct task_record *record = leave(thread);

		record->place = record->home;
		record_set_state(record, TASK_UNSEEN, 0, read_ticks());
	}
	own->switched_place = NO_PLACE;
	return NO_PLACE;
}

__u32 tasks_prepare_match(struct hook_thread *thread, const void *const *frames, size_t frame_cnt)
{
	if (thread->tasks.record_era != following.record_era)
		discovery_begin_era(thread);

	PyObject *task = discovery_current_task(thread);
	struct task_facts facts;
	__u32 place = NO_PLACE;

	if (thread->tasks.running && tasks_lock(thread)) {
		place = check_open_steps(thread, task, frames, frame_cnt);
		tasks_unlock(thread);
	}
	if (task && task != thread->tasks.running_task && asyncio_read_task(task, &facts) &&
	    has_frame(frames, frame_cnt, facts.frame))
		enter_task(thread, &facts, &(struct entry){ facts.frame, 0, EVENT_CARRY });
	return place;
}

__u32 tasks_place_before(struct hook_thread *thread, const void *frame)
{
	if (!thread->tasks.running || !tasks_lock(thread))
		return NO_PLACE;

	const struct task_record *record = record_at(thread->tasks.running);

	while (record && record->frame != frame)
		record = record_at(record->outer);

	__u32 place = record ? record->place : NO_PLACE;

	tasks_unlock(thread);
	return place;
}
