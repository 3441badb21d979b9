/* What an interpreter's function__entry and function__return probes are good for. */
#pragma once

#include "cpython/interpreter.h"
#include "trace/tree.h"

/* FEED_NONE if it has no such probes. */
enum trace_feed function_probes_feed(const struct py_binary *binary);
/* `subject` is followed by the version, as in "process 12 runs". */
bool function_probes_check_binary(const struct py_binary *binary, const char *subject,
				  struct failure *failure);
/* Also fails for a process in which they would miss calls. */
bool function_probes_check(const struct interpreter *interpreter, struct failure *failure);
/* These fail where they can be seen to do harm. The first takes about a second for each GB. */
bool function_probes_check_names(const struct interpreter *interpreter, struct failure *failure);
bool function_probes_check_command(char *const *words, struct failure *failure);

/* Follows a reason why the hook can't be used. */
#define FUNCTION_PROBES_OFFER                                                                      \
	"'--via usdt' would trace it by CPython's own probes. Those can make it over ten times "   \
	"slower, and kill it if it runs code from a file whose name isn't UTF-8."
