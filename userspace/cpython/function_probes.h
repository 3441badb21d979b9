/* What an interpreter's function__entry and function__return probes are good for. */
#pragma once

#include "cpython/interpreter.h"
#include "trace/tree.h"

/* FEED_NONE if it has no such probes. */
enum trace_feed function_probes_feed(const struct py_binary *binary);
/* `subject` is followed by the version, as in "process 12 runs". */
bool function_probes_check_binary(const struct py_binary *binary, const char *subject,
				  struct failure *failure);
/* Also fails for a process in which they would miss calls, or do harm. */
bool function_probes_check(const struct interpreter *interpreter, struct failure *failure);
