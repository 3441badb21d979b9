/* The figures of a report: a profile's time by state, thread, function and GC generation. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/view.h"
#include "util/alloc.h"

struct thread_row {
	uint32_t thread;
	uint32_t last_function; /* or NO_FUNCTION */
	uint64_t state_ns[SAMPLE_STATE_CNT];
	uint64_t total_ns;
};

struct trigger_row {
	uint32_t frame;
	uint64_t time_ns;
};

struct generation_row {
	uint64_t time_ns;
	struct gc_pauses pauses;
	VEC(struct trigger_row) triggers; /* most time first */
};

struct summary {
	const struct profile *profile;
	const struct view *view;
	uint64_t total_ns;
	uint64_t state_ns[SAMPLE_STATE_CNT];
	uint64_t cpu_sample_cnt;
	uint64_t wait_sample_cnt;
	uint64_t call_cnt; /* without the entries into regions */
	uint64_t resume_cnt;
	struct node_sums *nodes;
	VEC(uint32_t) processes;
	VEC(struct thread_row) threads; /* most CPU first */
	size_t thread_cnt;	 /* that the states are of. A closing summary has no row for each */
	function_rows functions; /* most CPU of its own first */
	struct generation_row generations[GC_GENERATION_SLOTS];
	bool has_gc_pauses;
	bool gc_pauses_complete; /* every Python process had the probes all along */
};

struct summary *summary_new(const struct profile *profile, const struct view *view);
void summary_free(struct summary *summary);

/* Under a filter, only the samples can tell how much of a thread's time is left. */
static inline bool summary_has_measured_threads(const struct profile *profile)
{
	return profile->is_scaled && !profile->is_filtered_by_stack;
}

static inline struct clock_times thread_row_times(const struct thread_row *row)
{
	return (struct clock_times){ row->total_ns,
				     row->state_ns[STATE_CPU] + row->state_ns[STATE_GC] };
}

static inline struct clock_times summary_times(const struct summary *summary)
{
	return summary->nodes[ROOT_NODE].total;
}

static inline uint64_t summary_busy_ns(const struct summary *summary)
{
	return summary->total_ns - summary->state_ns[STATE_IDLE] - summary->state_ns[STATE_PARKED];
}
