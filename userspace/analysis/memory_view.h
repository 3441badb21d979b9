/* --memory: puts bytes in the place of time, so that every filter and output works on them. */
#pragma once

#include "analysis/view.h"

/* In place of scaling. Afterwards a sample's time_ns is its bytes by that measure. */
void memory_view_apply(struct profile *profile, enum memory_measure measure);

struct line_bytes {
	uint32_t key; /* a frame */
	uint64_t bytes;
};

typedef VEC(struct line_bytes) line_bytes_list;

/* By each stack's innermost line of the application, the most first. The caller frees the items. */
line_bytes_list memory_view_sum_lines(const struct profile *profile, const struct view *view,
				      const uint8_t *owners);

struct memory_coverage {
	uint64_t growth_bytes; /* of the anonymous memory, up to its end or its peak */
	uint64_t unseen_bytes; /* of those, that no sampled block stands for */
};

/* Of the view's processes as wholes, whatever other filters there are. */
struct memory_coverage memory_view_coverage(const struct profile *profile, const struct view *view);
