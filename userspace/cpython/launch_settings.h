/*
 * A process's environment and arguments. setproctitle, which gunicorn and Celery use, writes a
 * title over the memory that /proc shows those from. Python has copies of its own.
 */
#pragma once

#include "cpython/interpreter.h"
#include "target/proc.h"

/* The interpreter may be NULL. */
struct proc_words py_read_environment(pid_t pid, const struct interpreter *interpreter);
/* With spaces between the words, for the caller to free. NULL if Python doesn't have it. */
char *py_read_original_command(const struct interpreter *interpreter);
