/* Shortens a file's path to the part that says which package it is in. */
#pragma once

#include "cpython/interpreter.h"
#include "util/string_pool.h"

/* The entries of sys.path, of one process or of several that share their code. */
struct import_roots {
	struct string_pool folders;
};

void import_roots_init(struct import_roots *roots);
void import_roots_free(struct import_roots *roots);
void import_roots_learn(struct import_roots *roots, const struct interpreter *interpreter);
/* Adds the folder of a main script, which Python puts on sys.path. */
void import_roots_note_script(struct import_roots *roots, const char *path);
/*
 * Returns a pointer into path. `roots` may be NULL. The scripts' folders are for a process that
 * ended before its own sys.path was read.
 */
const char *import_roots_shorten(const struct import_roots *roots,
				 const struct import_roots *scripts, const char *path);
