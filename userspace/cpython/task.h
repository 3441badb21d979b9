/* One asyncio task, with its whole name. */
#pragma once

#include "cpython/asyncio.h"
#include "walk/futures.h"

struct py_task {
	uint64_t loop_addr;
	uint64_t coroutine_addr;
	uint64_t waiter_addr; /* the future that it awaits, or 0 */
	uint64_t name_addr;
};

/* Returns false if it is no task. */
bool py_task_read(struct py_kinds *kinds, uint64_t addr, struct py_task *out);
/* For the caller to free, or NULL. */
char *py_task_name(const struct py_asyncio *asyncio, const struct py_task *task);
/* Tells a task from a later one at its address, which is soon used again. */
uint64_t py_task_identity(const struct py_task *task, const char *name);
