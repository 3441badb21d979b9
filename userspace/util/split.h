/* Divides an amount by weights, so that the rounded parts add up to it. */
#pragma once

#include <stdint.h>

struct split {
	uint64_t weight_sum; /* of all the parts, before the first is taken */
	uint64_t given_weight;
	uint64_t given_ns;
};

static inline uint64_t split_take(struct split *split, uint64_t amount_ns, uint64_t weight)
{
	if (!weight)
		return 0;

	uint64_t before_ns = split->given_ns;

	split->given_weight += weight;
	split->given_ns = (unsigned __int128)amount_ns * split->given_weight / split->weight_sum;
	return split->given_ns - before_ns;
}
