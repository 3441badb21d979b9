/* --tasks: follows asyncio's tasks, and the work that they send to threads, through the events. */
#pragma once

#include "hook/thread.h"

/* These three are called under the lock. The first returns false while there is no memory. */
bool tasks_begin(bool may_have_older_tasks);
/* The task area has gone, with its session or at a fork. */
void tasks_drop(void);
/* As a pause begins or ends. What tasks do meanwhile goes unseen, so they are found anew. */
void tasks_forget(void);

/* With its caller on top of the thread's stack. Returns false if a pause has begun meanwhile. */
bool tasks_before_call(struct hook_thread *thread, const void *frame, const PyObject *code,
		       __u64 id, enum trace_event_kind kind);
/* In place of stack_leave(). `yielded` is NULL unless the frame is being suspended. */
void tasks_leave(struct hook_thread *thread, const void *frame, const PyObject *yielded);

/* Before the stack is made that of these frames. Returns the place that they are under, if any. */
__u32 tasks_prepare_match(struct hook_thread *thread, const void *const *frames, size_t frame_cnt);
/* The place to enter before a frame by which an open step was entered; otherwise 0. */
__u32 tasks_place_before(struct hook_thread *thread, const void *frame);

static inline struct open_call call_for_place(const void *frame, __u32 place)
{
	return (struct open_call){ frame, TASK_PLACE_BIT | place, OPEN_PLACE, place };
}
