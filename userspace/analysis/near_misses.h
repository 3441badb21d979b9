/* What a pattern that matches nothing may have meant. */
#pragma once

#include "analysis/summary.h"

/* Adds a sentence to the failure, with the summary's functions that come nearest. */
void near_misses_append(const struct summary *summary, const char *pattern,
			struct failure *failure);
