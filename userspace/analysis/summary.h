/* The figures of a report: a profile's time by state, thread, function and GC generation. */
#pragma once

#include "analysis/view.h"
#include "util/alloc.h"

/* Time on the view's clock, and the part of it that was spent on a CPU. */
struct clock_times {
	uint64_t view_ns;
	uint64_t cpu_ns;
};

struct function_row {
	uint32_t function;
	struct clock_times self;
	struct clock_times total;
};

struct thread_row {
	uint32_t thread;
	uint64_t state_ns[STATE_CNT];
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
	uint64_t state_ns[STATE_CNT];
	uint64_t cpu_sample_cnt;
	uint64_t wait_sample_cnt;
	VEC(uint32_t) processes;
	VEC(struct thread_row) threads;	    /* most CPU first */
	VEC(struct function_row) functions; /* most CPU of its own first */
	struct generation_row generations[GC_GENERATION_SLOTS];
	bool has_gc_pauses;
	bool gc_pauses_complete; /* every Python process had the probes all along */
};

struct summary *summary_new(const struct profile *profile, const struct view *view);
void summary_free(struct summary *summary);

/* Orders for qsort: by CPU first, or threads that only wait would lead every table. */
int function_rows_by_self(const void *a, const void *b);
int function_rows_by_total(const void *a, const void *b);
