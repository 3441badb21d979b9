/* Lists the frames of a coroutine with all that it awaits, and those of a thread. */
#pragma once

#include "cpython/objects.h"
#include "walk/coroutines.h"

/* Adds the frames, outermost first. They end at the first one that runs. */
enum coroutine_state py_await_chain(struct py_kinds *kinds, uint64_t coroutine_addr,
				    py_addrs *frames);
/* Adds the frames on a thread's stack, innermost first. */
void py_thread_frames(const struct py_heap *heap, uint64_t state_addr, py_addrs *frames);
