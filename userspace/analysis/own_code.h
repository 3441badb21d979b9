/* A view's busy time by the application's entry points, and what each mostly did. */
#pragma once

#include "analysis/native_pools.h"

/* One state of an entry, or its work in a native library's threads. */
struct activity {
	enum thread_state state;
	uint32_t library; /* among the pools'; 0 for the entry's own thread */
	uint64_t time_ns;
	uint32_t frame; /* the application's innermost that has most of that time */
	uint64_t frame_ns;
};

#define ENTRY_ACTIVITY_CNT 2

struct own_entry {
	uint32_t key;	   /* its function */
	bool is_remainder; /* see struct stack_entry */
	uint64_t total_ns;
	uint64_t state_ns[SAMPLE_STATE_CNT];
	uint64_t pool_cpu_ns;				/* which is in the other two as well */
	struct activity activities[ENTRY_ACTIVITY_CNT]; /* the largest, in order */
};

struct own_code {
	VEC(struct own_entry) entries; /* most time first */
	uint64_t outside_ns;	       /* the busy time that is in none of them */
	uint64_t outside_cpu_ns;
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
