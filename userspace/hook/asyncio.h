/* Reads asyncio's tasks and Python's coroutines. None of this raises. */
#pragma once

#include "hook/hook.h"

/* Its objects are borrowed from the task. */
struct task_facts {
	PyObject *task, *loop, *coroutine, *name;
	const void *frame; /* NULL unless its coroutine is one of Python's own, and unfinished */
	const void *key;   /* that frame, or a foreign coroutine; NULL once it has finished */
	__u64 number;	   /* of its default name, from 3.12; or 0 */
	bool has_run;
};

/* From 3.14 each thread lists the C tasks that it has made, the newest last. */
struct task_link {
	struct task_link *next, *previous;
};

HOT_PATH const struct task_link *asyncio_own_tasks(void)
{
	return (void *)((char *)PyThreadState_Get() + hook.tasks.thread_tasks);
}

PyObject *asyncio_linked_task(const struct task_link *link);

/* The next three find nothing until this has. */
bool asyncio_find(void);
PyObject *asyncio_running_loop(void);
PyObject *asyncio_current_task(PyObject *loop);
/* Whether it is the WeakSet that a task is added to as it is made. */
bool asyncio_is_registry(const PyObject *set);

/* Returns false if it is no task that can be read. */
bool asyncio_read_task(PyObject *task, struct task_facts *out);
/* The name that the program gave it, or NULL. */
PyObject *asyncio_given_name(const struct task_facts *facts);
/* For the tasks of a loop that this thread runs. */
void asyncio_visit_tasks(const PyObject *loop,
			 void (*visit)(void *context, const struct task_facts *), void *context);

/* Gives the frames of a suspended task, outermost first. Returns 0 for one that is running. */
size_t coroutine_chain(PyObject *coroutine, const void **out_frames, size_t max_cnt);
/* Up to 3.11, as a generator's frame is left: whether that is by a yield. */
bool coroutine_frame_is_suspended(const void *frame);
/* Whether it is the value of an async generator's own yield, which suspends no task. */
bool coroutine_is_item(const PyObject *yielded);
