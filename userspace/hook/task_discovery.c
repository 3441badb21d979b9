#include "hook/task_discovery.h"

#include "hook/frames.h"
#include "hook/functions.h"

#define CHAIN_MAX_FRAMES 128

struct following following;

bool tasks_lock(const struct hook_thread *thread)
{
	hook_lock();
	/* The calibration's stand-in is in no session. */
	if (thread->tasks.record_era == following.record_era && thread->seat_era &&
	    hook.is_active && !hook.is_paused && task_area() && !read_once(task_area()->is_stopped))
		return true;
	hook_unlock();
	return false;
}

/* The recorder learns from a thread's own events which tallies are that thread's. */
void tasks_unlock(struct hook_thread *thread)
{
	hook_unlock();
	if (likely(thread->tasks.has_sent_owner) || !thread->tasks.first_tally)
		return;
	thread->tasks.has_sent_owner = true;
	emit(thread, EVENT_CARRY, TASK_OWNER_BIT | thread->tasks.first_tally);
	emit(thread, EVENT_LEAVE, 0);
}

/* A task can be freed unseen, and the next one gets its addresses. */
struct task_record *discovery_find(const struct task_facts *facts)
{
	struct task_record *record = record_find(facts->key);

	return record && record->task == facts->task &&
			       (!record->number || !facts->number ||
				record->number == facts->number)
		       ? record
		       : NULL;
}

static struct task_record *replace(const void *key)
{
	struct task_record *stale = record_find(key);

	/* Two tasks of one coroutine, the second made by the first. */
	if (stale && stale->is_entered)
		return NULL;
	if (stale)
		record_remove(stale);
	return record_add(key);
}

struct task_record *discovery_add(const struct task_facts *facts)
{
	struct task_record *record = replace(facts->key);

	if (record) {
		record->task = facts->task;
		record->number = facts->number;
		record->is_foreign = !facts->frame;
	}
	return record;
}

static __u64 id_of_frame(const void *frame)
{
	PyObject *code = code_of_frame(frame);

	return known_code_id(code) ?: name_code(code);
}

struct task_names discovery_name_task(const struct task_facts *facts, __u64 entered_id)
{
	PyObject *name = asyncio_given_name(facts);

	if (name && !places_take_names()) {
		task_area()->has_dropped_names = true;
		name = NULL;
	}
	Py_IncRef(name);

	struct task_names names = { facts->frame ? id_of_frame(facts->frame) : entered_id,
				    name ? name_region(name) : 0 };

	Py_DecRef(name);
	return names;
}

void discovery_give_home(struct task_record *record, struct task_names names)
{
	record->home = place_of_task(record->creator, names.coroutine_id, names.name_id);
	record->place = record->home;
	if (record->creator == UNKNOWN_PLACE && following.may_have_older_tasks)
		task_area()->has_older_tasks = true;
}

/* Under the lock throughout: only by waiting for it could this thread let another unlink a task. */
void discovery_take_linked_tasks(struct hook_thread *thread, bool are_older)
{
	const struct task_link *head = asyncio_own_tasks();

	if (!tasks_lock(thread)) {
		thread->tasks.newest_link = head->previous;
		return;
	}
	thread->tasks.newest_link = head->previous;
	for (const struct task_link *link = head->previous; link != head; link = link->previous) {
		struct task_facts facts;
		bool is_new = asyncio_read_task(asyncio_linked_task(link), &facts) &&
			      !facts.has_run && !discovery_find(&facts);
		struct task_record *record = is_new ? discovery_add(&facts) : NULL;

		if (!are_older && !record)
			break;
		if (!are_older)
			record_set_creator(thread, record);
	}
	tasks_unlock(thread);
}

static PyObject *local_of(const void *frame, int index)
{
	return (PyObject *)((__u64)field(frame,
					 hook.tasks.frame_locals + index * (int)sizeof(void *)) &
			    ~(__u64)hook.layout.code_tag_mask);
}

void discovery_take_registered_task(struct hook_thread *thread, const void *frame)
{
	struct task_facts facts;

	if (!asyncio_find() || !asyncio_is_registry(local_of(frame, 0)) ||
	    !asyncio_read_task(local_of(frame, 1), &facts) || !tasks_lock(thread))
		return;

	struct task_record *record = discovery_find(&facts);

	if (record && record->awaits_registration)
		record->awaits_registration = false;
	else if (!facts.has_run && (record = discovery_add(&facts)))
		record_set_creator(thread, record);
	tasks_unlock(thread);
}

void discovery_take_work(struct hook_thread *thread, const void *frame)
{
	if (!tasks_lock(thread))
		return;

	/* Work that was cancelled has left its record. */
	struct task_record *record = replace(local_of(frame, 0));

	if (record && thread->tasks.running)
		record->place = place_of_executor(place_of_open_call(thread, thread->top));
	else if (record)
		record_remove(record);
	tasks_unlock(thread);
}

struct task_record *discovery_find_work(const void *frame)
{
	struct task_record *record = record_find(local_of(frame, 0));

	return record && !record->task && !record->is_entered ? record : NULL;
}

/* It has made no step since tracing began, so it has been waiting since then. */
static void take_older_task(void *context, const struct task_facts *facts)
{
	struct hook_thread *thread = context;
	const void *frames[CHAIN_MAX_FRAMES];
	__u64 ids[CHAIN_MAX_FRAMES];
	size_t frame_cnt = facts->has_run && facts->task != asyncio_current_task(facts->loop)
				   ? coroutine_chain(facts->coroutine, frames, CHAIN_MAX_FRAMES)
				   : 0;
	struct task_names names =
		frame_cnt ? discovery_name_task(facts, 0) : (struct task_names){ 0 };

	for (size_t i = 0; i < frame_cnt; i++)
		ids[i] = id_of_frame(frames[i]);
	if (!tasks_lock(thread))
		return;

	struct task_record *record = discovery_find(facts) ?: discovery_add(facts);

	if (record && record->state == TASK_NEW && frame_cnt && !task_area()->refused_cnt) {
		discovery_give_home(record, names);
		for (size_t i = 0; i < frame_cnt; i++)
			record->place = place_of_callee(record->place, ids[i]);
		if (frame_cnt == CHAIN_MAX_FRAMES)
			record->place = place_of_callee(record->place, TRACE_TOO_DEEP);
		record->frame = frames[frame_cnt - 1];
		record_set_state(record, TASK_WAITING, tally_of(thread, record->place),
				 following.since_ticks);
	}
	tasks_unlock(thread);
}

PyObject *discovery_current_task(struct hook_thread *thread)
{
	/* A child has no area until fork() has returned, and so never takes its parent's loop. */
	PyObject *loop = task_area() ? asyncio_running_loop() : NULL;

	if (!loop)
		return NULL;
	if (loop != thread->tasks.searched_loop && following.may_have_older_tasks) {
		thread->tasks.searched_loop = loop;
		emit(thread, EVENT_MARK, 0);
		asyncio_visit_tasks(loop, take_older_task, thread);
		emit(thread, EVENT_OVERHEAD, 0);
	}
	return asyncio_current_task(loop);
}

void discovery_begin_era(struct hook_thread *thread)
{
	struct thread_tasks *own = &thread->tasks;

	hook_lock();
	if (own->area_cnt != following.area_cnt)
		*own = (struct thread_tasks){ .area_cnt = following.area_cnt };
	*own = (struct thread_tasks){ .area_cnt = own->area_cnt,
				      .first_tally = own->first_tally,
				      .last_tally = own->last_tally,
				      .has_sent_owner = own->has_sent_owner,
				      .record_era = following.record_era };
	hook_unlock();
	if (hook.tasks.thread_tasks != PY_ABSENT)
		discovery_take_linked_tasks(thread, true);
	if (following.may_have_older_tasks && thread->seat_era && asyncio_find())
		discovery_current_task(thread);
}
