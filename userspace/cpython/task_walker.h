/* The task walker, compiled for userspace: for suspended tasks and blocked threads. */
#pragma once

#include "cpython/asyncio.h"
#include "cpython/walker.h"

enum task_finding {
	TASK_FOUND_SUSPENDED, /* it is in walk->stack, under its awaiters, and in walk->labels */
	TASK_FOUND_ACTIVE,    /* it runs, or has yet to start */
	TASK_FOUND_DONE,
	TASK_FOUND_CHANGING,
};

/* Readies a walk for this process's tasks. Types are remembered while the salt stays the same. */
void task_walker_enter(struct walk *walk, struct py_asyncio *asyncio, uint64_t salt);
/* Reads it twice. If only its awaiters changed in between, it comes without them. */
enum task_finding task_walker_read_suspended(struct walk *walk, struct read_cache *read_cache,
					     struct process_memory *memory, uint64_t task_addr,
					     uint64_t *out_loop_addr);
/* After walker_read_stack(). Leaves it in walk->labels, and returns what the process serves. */
enum serving task_walker_find_endpoint(struct walk *walk, enum serving serving);
/* Likewise for frames that are on no thread's stack, and so have no awaiters to search. */
void task_walker_find_own_endpoint(struct walk *walk);
/* After walker_read_stack(). Returns whether walk->stack has become a RECORD_TASKS. */
bool task_walker_link_stack(struct walk *walk, struct py_loop loop);
/* Fails unless the string at that address is still the one with that id. */
bool task_walker_read_text(struct walk *walk, uint64_t addr, uint64_t id, struct py_code *out);
