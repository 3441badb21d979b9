/* The OpenTelemetry trace that a thread is in, from its context variables. */
#pragma once

#include "cpython/interpreter.h"

/* As W3C Trace Context spells it: 32 hexadecimal digits. It is empty where there is none. */
struct trace_id {
	char text[33];
};

struct trace_id py_read_trace_id(const struct interpreter *interpreter, uint64_t thread_state_addr);
