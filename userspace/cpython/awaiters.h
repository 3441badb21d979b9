/*
 * Which tasks wait for a future. Only 3.14 records that, but on every version a future's callbacks
 * lead there: straight to a task, or to the next future, such as that of a gather.
 */
#pragma once

#include "cpython/futures.h"

struct py_awaiter {
	uint64_t task_addr;
	uint64_t identity;
	uint64_t waiter_addr; /* the future that the task awaits; 0 for the owner of a TaskGroup */
};

typedef VEC(struct py_awaiter) py_awaiters;

/* Adds them, in the order in which they began to wait. One may come more than once. */
void py_find_awaiters(struct py_kinds *kinds, uint64_t future_addr, py_awaiters *out);
