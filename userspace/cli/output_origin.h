/* The files that an output is made from. It replaces none of them, and is as private as each. */
#pragma once

#include "cli/options.h"

#include <sys/stat.h>

struct origin_file {
	dev_t device;
	ino_t inode;
	gid_t gid;
	mode_t mode; /* the permissions that it lets an output have */
};

struct output_origin {
	VEC(struct origin_file) files;
};

/* A directory stands for itself and its captures, and "-" for standard input. */
struct output_origin output_origin_of(const struct operands *inputs);
void output_origin_free(struct output_origin *origin);
/* Fails if the path, or with "-" standard output, is one of the inputs. */
bool output_origin_check_spared(const struct output_origin *origin, const char *path,
				struct failure *failure);
/* The most that a file of this group may permit. */
mode_t output_origin_mode(const struct output_origin *origin, gid_t gid);
