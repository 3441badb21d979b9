/* Where the application's work begins in each stack: a view, a task, a test or a script's step. */
#pragma once

#include "analysis/figures.h"

struct stack_entry {
	uint32_t function; /* NO_FUNCTION outside the application */
	uint32_t frame;	   /* the application's innermost */
	/* The function only leads to other entries, and this stack is under none of them. */
	bool is_remainder;
};

/*
 * Returns one for each node, for the caller to free. `owners` is from application_find_owners(),
 * and `self_ns` has the busy time of the stack that ends at each node.
 */
struct stack_entry *entry_points_find(const struct profile *profile, const uint8_t *owners,
				      const uint64_t *self_ns);
