#include "hook/tasks.h"

#include "hook/task_discovery.h"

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

/* A finalizer can close any generator while a task is the current one. */
static bool is_step_of(const struct task_record *record, const struct task_facts *facts,
		       const struct step_entry *entry)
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
					   const struct step_entry *entry)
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
			     const struct step_entry *entry)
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
			const struct step_entry *entry)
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

__u32 tasks_enter_step(struct hook_thread *thread, const struct task_facts *facts,
		       const struct step_entry *entry)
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
void tasks_end_abandoned(struct hook_thread *thread, const void *frame)
{
	if (!tasks_lock(thread))
		return;

	struct task_record *record = record_find(frame);

	if (record && record->state == TASK_WAITING)
		end(record);
	tasks_unlock(thread);
}

__u32 tasks_enter_work(struct hook_thread *thread, const void *frame)
{
	if (!tasks_lock(thread))
		return NO_PLACE;

	struct task_record *record = discovery_find_work(frame);
	__u32 place = record ? enter(thread, record, frame) : NO_PLACE;

	tasks_unlock(thread);
	return place;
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

void tasks_end_step(struct hook_thread *thread, const void *frame, bool is_suspended)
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
		tasks_enter_step(thread, &facts,
				 &(struct step_entry){ facts.frame, 0, EVENT_CARRY });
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
