/* A process's greenlets, and the stacks of those that are suspended. */
#pragma once

#include "cpython/tracked_objects.h"
#include "cpython/walker.h"
#include "util/table.h"

/* 0 unless greenlet has been imported. */
uint64_t py_greenlet_type(const struct interpreter *interpreter);
bool py_is_greenlet(const struct py_heap *heap, uint64_t greenlet_type_addr, uint64_t addr);
/* Adds their addresses to a set. It reads next to nothing unless greenlet has been imported. */
enum tracked_listing py_find_greenlets(const struct interpreter *interpreter, struct table *out);
/* Leaves the stack in the walk. Returns false for one that runs, has not started or has ended. */
bool py_read_suspended_greenlet(const struct interpreter *interpreter, struct walk *walk,
				uint64_t addr);
