/* Reads captures and collapsed stacks, and adds up those that can be. */
#pragma once

#include "cli/options.h"
#include "profile/profile.h"

/* Which of the files' time is wanted, and how to read it. */
struct input_choice {
	uint32_t rate_hz; /* for files that have counts, or 0 */
	struct moment from;
	struct moment to;
};

/* A path may be a directory. Returns NULL on a failure. */
struct profile *input_files_read(const struct operands *paths, const struct input_choice *choice,
				 struct failure *failure);

/* What a file's figures mean. */
struct input_nature {
	const char *path;
	enum profile_kind kind;
	enum profile_clocks clocks;
	bool counts_samples;
	bool has_only_task_time;
	bool has_scaled_counts;
};

struct input_nature input_nature_of(const struct profile *profile, const char *path);
/* Fails if they differ too much. `verb` says what can't be done with them. */
bool input_check_alike(struct input_nature a, struct input_nature b, const char *verb,
		       struct failure *failure);
