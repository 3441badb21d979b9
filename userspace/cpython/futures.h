/* asyncio's futures and tasks, of its C module or of its Python code. */
#pragma once

#include "cpython/kinds.h"

struct py_task {
	uint64_t loop_addr;
	uint64_t coroutine_addr;
	uint64_t waiter_addr; /* the future that it awaits, or 0 */
	uint64_t name_addr;
};

bool py_is_future(struct py_kinds *kinds, uint64_t addr);
bool py_future_is_pending(struct py_kinds *kinds, uint64_t addr);
/* Adds its done callbacks. Those of a concurrent.futures one too. False if there are too many. */
bool py_future_callbacks(struct py_kinds *kinds, uint64_t addr, py_addrs *out);
/* Returns false if it is no task. */
bool py_task_read(struct py_kinds *kinds, uint64_t addr, struct py_task *out);
/* For the caller to free, or NULL. */
char *py_task_name(struct py_kinds *kinds, const struct py_task *task);
/* Tells a task from a later one at its address, which is soon used again. */
uint64_t py_task_identity(const struct py_task *task, const char *name);
/* Where a C task is linked into its thread's list, from 3.14. */
int64_t py_task_link_offset(const struct interpreter *interpreter);
