/* The objects that the main interpreter's garbage collector tracks. */
#pragma once

#include "cpython/interpreter.h"

enum tracked_listing {
	TRACKED_WHOLE,
	TRACKED_CHANGING, /* some may have been missed */
	TRACKED_TOO_MANY,
	TRACKED_IN_NO_LIST, /* as in a free-threaded build */
};

/* It may give an object more than once, and one that has been freed since. */
enum tracked_listing
py_visit_tracked_objects(const struct interpreter *interpreter, uint64_t most_cnt,
			 void (*visit)(void *context, uint64_t addr, uint64_t type_addr),
			 void *context);
