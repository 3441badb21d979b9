/* The viewer, with a profile in it: one page that needs no network. */
#pragma once

#include "analysis/labels.h"
#include "analysis/view.h"

#include <stdio.h>

/* What was done to the stacks before, which the page must own up to. */
struct html_reshaping {
	const char *root; /* or NULL */
	const char *const *excludes;
	size_t exclude_cnt;
	bool is_folded;
	const label_conditions *conditions;
};

/* The view's clock is the one that the page opens on. What else it leaves out is not written. */
void html_write(FILE *out, const struct profile *profile, const struct view *view,
		const struct html_reshaping *reshaping);
