/* Shortens a file's path to the part that says which package it is in. */
#pragma once

#include "cpython/interpreter.h"
#include "util/string_pool.h"

/* The entries of sys.path, from all the processes seen. */
struct import_roots {
	struct string_pool folders;
	struct string_pool script_folders; /* for a process that ended before its own was read */
};

void import_roots_init(struct import_roots *roots);
void import_roots_free(struct import_roots *roots);
void import_roots_learn(struct import_roots *roots, const struct interpreter *interpreter);
void import_roots_note_script(struct import_roots *roots, const char *path);
/* Returns a pointer into path. */
const char *import_roots_shorten(const struct import_roots *roots, const char *path);
