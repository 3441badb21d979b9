/* Finds the captures of a directory, and when they start, without opening any. */
#pragma once

#include "util/alloc.h"
#include "util/failure.h"

#include <stdint.h>

struct listed_capture {
	char *path;
	uint64_t start_unix_ns; /* by the agent's name for it, to the millisecond */
};

struct listing {
	VEC(struct listed_capture) captures; /* by name, which for the agent's is by start */
	bool is_the_agents;		     /* if not, no start is known */
	/* These may repeat the time of the agent's captures, so they are left out. */
	VEC(struct listed_capture) incidents; /* one that was renamed has a start of 0 */
	size_t stranger_cnt;
};

/* Fails if it has nothing that is wanted. The caller frees the lists and the paths. */
bool input_directory_list(const char *path, bool wants_incidents, struct listing *out,
			  struct failure *failure);
