/* All of an interpreter's thread states in one pass, where a search for each would be quadratic. */
#pragma once

#include "cpython/interpreter.h"

struct py_thread_state {
	uint64_t key; /* the thread's ident, which is its thread pointer */
	struct py_thread place;
};

/* Fills a table of struct py_thread_state. Returns false if the lists could not be read whole. */
bool py_thread_states_read(const struct interpreter *interpreter, struct table *out);
/* For the walker, which checks it. Zeros for a thread that has none. */
struct py_thread py_thread_states_hint(const struct table *states, uint64_t thread_pointer);
/* For the walker. Each thread's stack lies between its own ident and the next lower one. */
uint64_t py_thread_states_stack_floor(const struct table *states, uint64_t ident, bool is_first);
/* Returns the thread's id in its own PID namespace, or 0. */
int32_t py_thread_id_of(const struct interpreter *interpreter, uint64_t ident);
/* Returns a thread's item in any table with idents for keys, or NULL. */
const void *py_find_by_thread(const struct table *by_ident, uint64_t thread_pointer);
