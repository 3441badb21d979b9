/* The frames of a coroutine and of all that it awaits, which no thread's stack has. */
#pragma once

#include "cpython/kinds.h"

enum coroutine_state {
	COROUTINE_FOREIGN, /* not Python's own, such as Cython's or a wrapper: it has no frame */
	COROUTINE_NEW,
	COROUTINE_SUSPENDED,
	COROUTINE_RUNNING,
	COROUTINE_FINISHED,
	COROUTINE_CHANGED, /* while it was read */
};

/* Adds the frames, outermost first. They end at the first one that runs. */
enum coroutine_state py_await_chain(struct py_kinds *kinds, uint64_t coroutine_addr,
				    py_addrs *frames);
/* Adds the frames on a thread's stack, innermost first. */
void py_thread_frames(const struct py_kinds *kinds, uint64_t state_addr, py_addrs *frames);
/* A method's self. */
uint64_t py_first_local(const struct py_kinds *kinds, uint64_t frame_addr);
