/* The regions that are open, and the frame that each belongs to. */
#pragma once

#include "hook/hook.h"

struct region {
	const void *frame;
	__u64 id;
	long token;
};

/* These three are called under the lock. */
void region_table_add(struct region region);
void region_table_remove(long token);
void region_table_clear(void);

/* Gives the ids of the regions that a frame is in, outermost first. */
size_t regions_of_frame(const void *frame, __u64 *out_ids, size_t max_cnt);
