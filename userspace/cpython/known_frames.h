/* Functions whose names say what a stack is doing. */
#pragma once

#include "cpython/code.h"

enum wait_role py_find_wait_role(const struct py_code *code);
/* In a collection, the collector called it. */
bool py_is_finalizer_frame(const struct py_code *code);
/* At the root of a stack, it shows that the interpreter has not reached the program yet. */
bool py_is_start_up_frame(const struct py_code *code);
/* It is pitviper's own Python code, inside a target. */
bool py_is_tracer_frame(const struct py_code *code);
