/* Gives each task a record: as it is made, or else as it is first seen. */
#pragma once

#include "hook/asyncio.h"
#include "hook/task_records.h"

struct following {
	__u64 area_cnt;	  /* rises when places and tallies are forgotten */
	__u64 record_era; /* and this when records are */
	__u64 since_ticks;
	bool may_have_older_tasks;
};

extern struct following following;

/* Takes the lock, unless the thread's records have been forgotten or the trace has ended. */
bool tasks_lock(const struct hook_thread *thread);
void tasks_unlock(struct hook_thread *thread);

/* The part of discovery_catch_up() that is seldom needed. */
void discovery_begin_era(struct hook_thread *thread);
void discovery_take_linked_tasks(struct hook_thread *thread, bool are_older);

/*
 * From 3.14 no Python code need run as a task is made. So each event looks for new ones, which the
 * call on top of the stack has made.
 */
HOT_PATH void discovery_catch_up(struct hook_thread *thread)
{
	if (!likely(thread->tasks.record_era == following.record_era))
		discovery_begin_era(thread);
	else if (hook.tasks.thread_tasks != PY_ABSENT &&
		 asyncio_own_tasks()->previous != thread->tasks.newest_link)
		discovery_take_linked_tasks(thread, false);
}

/* As WeakSet.add() and _WorkItem.__init__() are called. */
void discovery_take_registered_task(struct hook_thread *thread, const void *frame);
void discovery_take_work(struct hook_thread *thread, const void *frame);
/* Returns the task that the thread runs, or NULL. A loop's older tasks are found on the way. */
PyObject *discovery_current_task(struct hook_thread *thread);

/* What a task's place is made of. */
struct task_names {
	__u64 coroutine_id;
	__u64 name_id;
};

/* Not under the lock. A foreign coroutine is known by the first Python frame that it runs. */
struct task_names discovery_name_task(const struct task_facts *facts, __u64 entered_id);

/* These are called under the lock. The second returns NULL if there is no room. */
struct task_record *discovery_find(const struct task_facts *facts);
struct task_record *discovery_add(const struct task_facts *facts);
void discovery_give_home(struct task_record *record, struct task_names names);
/* For the frame of _WorkItem.run(). NULL unless a task has sent it. */
struct task_record *discovery_find_work(const void *frame);
