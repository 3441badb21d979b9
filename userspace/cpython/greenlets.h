/* A process's greenlets, and the stacks of those that are suspended. */
#pragma once

#include "cpython/tracked_objects.h"
#include "cpython/walker.h"
#include "util/table.h"

/* Adds their addresses to a set. It reads next to nothing unless greenlet has been imported. */
enum tracked_listing py_find_greenlets(const struct interpreter *interpreter, struct table *out);
/* Leaves the stack in the walk. Returns false for one that runs, has not started or has ended. */
bool py_read_suspended_greenlet(const struct interpreter *interpreter, struct walk *walk,
				uint64_t addr);
