/* --exclude and --root: choose stacks by their frames. */
#pragma once

#include "analysis/regex.h"
#include "profile/profile.h"

/* Drops the stacks with a matching frame. Returns whether there were any. */
bool stack_filter_exclude(struct profile *profile, struct regex *regex);
/* Keeps only stacks with a frame that has the text, from the outermost such one on. */
bool stack_filter_root(struct profile *profile, const char *text);
