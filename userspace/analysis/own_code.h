/* A view's busy time by endpoint and by the application's entry points, and what each mostly did.
 */
#pragma once

#include "analysis/figures.h"
#include "analysis/native_pools.h"

/* One state of an entry, or its work in a native library's threads. */
struct activity {
	enum thread_state state;
	uint32_t library; /* among the pools'; 0 for the entry's own thread */
	uint64_t time_ns;
	uint32_t frame; /* the application's innermost that has most of that time */
	uint64_t frame_ns;
	uint32_t peer; /* likewise a string, or 0 */
	uint64_t peer_ns;
	uint32_t holder; /* likewise a frame, if the next isn't 0 */
	uint64_t holder_ns;
};

#define ENTRY_ACTIVITY_CNT 2

struct own_entry {
	uint32_t key;	   /* its function, or an endpoint's string */
	bool is_remainder; /* see struct stack_entry */
	uint64_t total_ns;
	uint64_t state_ns[SAMPLE_STATE_CNT];
	uint64_t pool_cpu_ns;				/* which is in the other two as well */
	struct activity activities[ENTRY_ACTIVITY_CNT]; /* the largest, in order */
};

typedef VEC(struct own_entry) own_entries; /* most time first */

struct own_code {
	own_entries endpoints;
	struct clock_times busy;
	own_entries entries;
	struct native_pools pools;
};

/* `owners` is from application_find_owners(). */
struct own_code own_code_sum(const struct profile *profile, const struct view *view,
			     const uint8_t *owners);
void own_code_free(struct own_code *code);

static inline uint64_t own_entry_cpu_ns(const struct own_entry *entry)
{
	return entry->state_ns[STATE_CPU] + entry->state_ns[STATE_GC];
}
