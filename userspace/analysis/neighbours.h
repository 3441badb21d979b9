/* The callers, or the children, of the functions that match a pattern. */
#pragma once

#include "analysis/order.h"

enum direction {
	DIRECTION_CALLERS,
	DIRECTION_CHILDREN,
	DIRECTION_CNT,
};

struct neighbourhood {
	struct function_row centre;
	/* Edges, each under the function at its other end. Rows with a label come first. */
	function_rows rows;
	size_t labelled_cnt;
};

typedef VEC(struct neighbourhood) neighbourhoods;

/* Fails, and names near misses, if the pattern is part of no function of the summary. */
bool neighbours_find(const struct summary *summary, const char *pattern, enum direction direction,
		     struct order order, neighbourhoods *out, struct failure *failure);
void neighbours_free(neighbourhoods *found);
