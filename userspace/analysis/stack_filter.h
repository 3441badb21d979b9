/* --exclude and --root: choose stacks by their frames. */
#pragma once

#include "analysis/regex.h"
#include "analysis/view.h"

/*
 * Both return whether any stack matched, and give the view's time in stacks that didn't, but lack
 * frames that might have.
 */

/* Drops the stacks with a matching frame. */
bool stack_filter_exclude(struct profile *profile, const struct view *view, struct regex *regex,
			  uint64_t *unjudged_ns);
/* Keeps only stacks with a frame that has the text, from the outermost such one on. */
bool stack_filter_root(struct profile *profile, const struct view *view, const char *text,
		       uint64_t *unjudged_ns);
/* `are_wanted` has a flag for each of the profile's strings. The first stands for no endpoint. */
void stack_filter_endpoints(struct profile *profile, const bool *are_wanted);
