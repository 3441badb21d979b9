/* Where an interpreter keeps its asyncio tasks, and each thread its running loop. */
#pragma once

#include "cpython/kinds.h"

/*
 * Adds the main interpreter's tasks, some of them done and some more than once. `states` has its
 * struct py_thread_state. Returns false if a list kept changing, so that some may be missing.
 */
bool py_list_tasks(struct py_kinds *kinds, const struct table *states, py_addrs *out);
/* Returns 0 if the thread runs none. */
uint64_t py_running_loop(struct py_kinds *kinds, uint64_t state_addr);
/* The task whose step that thread's loop is in, or 0. */
uint64_t py_running_task(struct py_kinds *kinds, uint64_t state_addr, uint64_t loop_addr);
