/* A view's waits, by the application's line and by what they were on. */
#pragma once

#include "analysis/order.h"

struct wait_holder {
	uint32_t frame; /* the application's innermost */
	uint64_t time_ns;
};

struct wait_row {
	struct wait_key {
		uint32_t state;
		uint32_t peer; /* a string */
		uint32_t frame;
	} key;
	uint64_t time_ns;
	uint64_t count;
	uint64_t longest_ns;		 /* 0 where neither that nor the count is known */
	uint64_t held_ns;		 /* the part of time_ns that has a holder */
	uint64_t carried_ns;		 /* the sum of its holders' */
	VEC(struct wait_holder) holders; /* most time first */
};

typedef VEC(struct wait_row) wait_rows;

/* A wait counts as a call, and an order that means nothing for waits is by time. `owners` is from
 * application_find_owners(). */
wait_rows waits_sum(const struct profile *profile, const struct view *view, const uint8_t *owners,
		    struct order order);
void waits_free(wait_rows *rows);
