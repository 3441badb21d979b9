/* An error message on its way to the user: what failed, why, and what to do. */
#pragma once

#include <stdbool.h>

struct failure {
	char text[1024];
};

void failure_set(struct failure *failure, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* For `return fail(...)` in a function that returns whether it worked. */
#define fail(failure, ...) (failure_set(failure, __VA_ARGS__), false)
