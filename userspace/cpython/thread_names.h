/* The names that the threading module has for a process's threads. */
#pragma once

#include "cpython/interpreter.h"
#include "util/table.h"

/* A snapshot of threading._active. */
struct py_thread_directory {
	const struct interpreter *interpreter;
	struct table threads;
};

void py_thread_directory_read(struct interpreter *interpreter, struct py_thread_directory *out);
void py_thread_directory_free(struct py_thread_directory *directory);
/* Returns a name for the caller to free, or NULL. */
char *py_thread_directory_name(const struct py_thread_directory *directory,
			       uint64_t thread_pointer);

/* What to call a thread that threading doesn't know. For the caller to free. */
char *py_thread_default_name(bool is_python_main, const char *kernel_name);
