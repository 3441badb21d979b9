/* All the tasks that wait for a future, straight or through others, such as that of a gather. */
#pragma once

#include "cpython/task.h"

struct py_awaiter {
	uint64_t task_addr;
	uint64_t identity;
	uint64_t waiter_addr; /* the future that the task awaits; 0 for the owner of a TaskGroup */
	uint64_t stack_id;    /* for the caller to fill */
};

typedef VEC(struct py_awaiter) py_awaiters;

/* Adds them, some perhaps more than once. Returns false if there were too many to follow. */
bool py_find_awaiters(const struct py_asyncio *asyncio, uint64_t future_addr, py_awaiters *out);
