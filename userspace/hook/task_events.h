/* --tasks: finds where steps, and work sent to threads, begin and end among calls and returns. */
#pragma once

#include "hook/thread.h"

/* With its caller on top of the thread's stack. Returns false if a pause has begun meanwhile. */
bool tasks_before_call(struct hook_thread *thread, const void *frame, const PyObject *code,
		       __u64 id, enum trace_event_kind kind);
/* In place of stack_leave(). `yielded` is NULL unless the frame is being suspended. */
void tasks_leave(struct hook_thread *thread, const void *frame, const PyObject *yielded);
