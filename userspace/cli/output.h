/* Writes a file so that it appears whole or not at all. "-" is standard output. */
#pragma once

#include "target/invoker.h"

#include <stdio.h>

struct output {
	FILE *file;
	char *path;
	char *temporary_path; /* NULL for standard output, a device or a pipe */
	const char *given_path;
	bool follows_link;
	bool must_be_new;
};

/* A private file is for its owner alone, and under sudo belongs to the invoking user. */
bool output_open(struct output *output, const char *path, bool is_private, struct failure *failure);
/* A private file that replaces nothing, not even what appears at its path before the commit. */
bool output_open_new(struct output *output, const char *path, struct failure *failure);
/* Closes it, whether or not that works. */
bool output_commit(struct output *output, struct failure *failure);
void output_discard(struct output *output);
/* Creates a private file in $TMPDIR or /tmp. Returns a descriptor or -1, and always sets the path.
 */
int output_create_scratch(const char *suffix, char **out_path);
/*
 * Makes sure that a private file can be written later. A stream is left open; for a file nothing
 * is, and nothing is left behind.
 */
bool output_reserve(struct output *output, const char *path, struct failure *failure);
