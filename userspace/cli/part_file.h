/* FILE.part: a capture that is written while it is recorded, so that a kill doesn't lose it. */
#pragma once

#include "cli/output.h"
#include "profile/profile.h"

#define PART_FILE_SUFFIX ".part"

struct part_file;

/*
 * It is created with its first chunk, beside the capture's path. With NULL, as for a pipe, it is a
 * file with no name in $TMPDIR.
 */
struct part_file *part_file_new(const char *capture_path);
/* Leaves the file where it is. */
void part_file_free(struct part_file *part);

/* These two never wait for the disk. */
void part_file_append(struct part_file *part, const struct profile *window);
/* Takes the profile, which replaces all that the file has had so far. */
void part_file_replace(struct part_file *part, struct profile *so_far);
/* False while a replacement is under way, and after a costly one for ten times its CPU time. */
bool part_file_can_replace(struct part_file *part);

/* These wait for the disk. */
/* Makes a finished capture of it the output's content, and commits the output. */
bool part_file_commit(struct part_file *part, struct output *output, struct failure *failure);
void part_file_remove(struct part_file *part);
/* NULL unless the file is there. */
const char *part_file_path(struct part_file *part);
