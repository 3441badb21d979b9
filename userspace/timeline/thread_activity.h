/* What a thread did in a range of a profile's timeline. */
#pragma once

#include "profile/profile.h"

#define NO_STATE SAMPLE_STATE_CNT

/* From the profile's start. */
struct conduct_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

typedef VEC(struct conduct_range) conduct_ranges;

/* The cause is the presumed state if it has any time. With NO_STATE it is the one with most. */
struct conduct conduct_judge(const struct profile *profile, uint32_t thread,
			     struct conduct_range range, enum thread_state presumed);
/* For a thread that held the GIL in those ranges, whose cause is therefore no wait for it. */
struct conduct conduct_judge_holder(const struct profile *profile, uint32_t thread,
				    const conduct_ranges *ranges);
/* By thread, for the caller to free. */
uint64_t *conduct_sum_cpu(const struct profile *profile, struct conduct_range range);
/* The place among the tasks that has most of its cause; the root unless the timeline has tasks. */
uint32_t conduct_task_node(const struct profile *profile, uint32_t thread,
			   const struct conduct *conduct, struct conduct_range range);
/* The endpoint and the peer that had most of its cause, and the holder of its longest wait. */
struct sample_labels conduct_labels(const struct profile *profile, uint32_t thread,
				    const struct conduct *conduct, struct conduct_range range);
