/* Tells which kernel thread each of an interpreter's thread states belongs to, without BPF. */
#pragma once

#include "cpython/interpreter.h"

struct py_thread_ident {
	int32_t key; /* the thread's id in its own PID namespace */
	uint64_t ident;
};

/* Fills a table of struct py_thread_ident. Returns false if the list could not be read whole. */
bool py_thread_idents_read(const struct interpreter *interpreter, struct table *out);
