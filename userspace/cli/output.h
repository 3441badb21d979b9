/* Writes a file so that it appears whole or not at all. "-" is standard output. */
#pragma once

#include "cli/output_guard.h"
#include "cli/output_origin.h"
#include "target/invoker.h"

#include <stdio.h>

struct output_rules {
	enum replaceable replaceable;
	/* The caller's, or NULL. An export is as private as this; a capture is its owner's alone.
	 */
	const struct output_origin *origin;
};

struct output {
	FILE *file;
	char *path;
	char *temporary_path; /* NULL for standard output, a device or a pipe */
	const char *given_path;
	struct output_rules rules;
	bool follows_link;
	bool must_be_new;
};

/* The rules are checked now, and again at the commit. Under sudo the invoking user owns the file.
 */
bool output_open(struct output *output, const char *path, struct output_rules rules,
		 struct failure *failure);
/* A private file that replaces nothing, not even what appears at its path before the commit. */
bool output_open_new(struct output *output, const char *path, struct failure *failure);
/* Closes it, whether or not that works. */
bool output_commit(struct output *output, struct failure *failure);
/* Likewise. Returns a descriptor with which the file can be extended and read, or -1. */
int output_commit_and_keep_open(struct output *output, struct failure *failure);
/*
 * Renames a capture that is already written, and open as `fd`, in place of the output's own
 * content. If that can't be done, as for a pipe or another file system, the output stays open.
 */
bool output_commit_other_file(struct output *output, const char *path, int fd);
void output_discard(struct output *output);
/* Creates a private file in $TMPDIR or /tmp. Returns a descriptor or -1, and always sets the path.
 */
int output_create_scratch(const char *suffix, char **out_path);
/*
 * Makes sure that a capture can be written later. A stream is left open; for a file nothing is, and
 * nothing is left behind. The real path, for the caller to free, is the file's after a link.
 */
bool output_reserve(struct output *output, const char *path, char **out_real_path,
		    struct failure *failure);
/*
 * For a command that prints what it makes of its inputs. Fails if standard output is one of them,
 * and makes a file that the shell has just created for it as private as they are.
 */
bool output_prepare_stdout(const struct operands *inputs, struct failure *failure);
