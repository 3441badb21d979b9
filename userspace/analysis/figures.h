/* The times and counts of a function, or of its calls from one caller. */
#pragma once

#include "analysis/view.h"

/* The caller of a thread's outermost function. */
#define NO_FUNCTION UINT32_MAX

/* Time on the view's clock, and the part of it that was spent on a CPU. */
struct clock_times {
	uint64_t view_ns;
	uint64_t cpu_ns;
};

struct call_counts {
	uint64_t all;
	uint64_t primitive; /* those that were not recursive */
};

struct function_row {
	uint32_t function;
	const char *label; /* in place of a function, for a row such as <self> */
	struct clock_times self;
	struct clock_times total;
	struct call_counts calls;
	struct call_counts resumes;
	uint64_t longest_ns; /* of its calls, on the wall clock; 0 if that is not known */
};

typedef VEC(struct function_row) function_rows;

static inline void clock_times_add(struct clock_times *sum, struct clock_times more)
{
	sum->view_ns += more.view_ns;
	sum->cpu_ns += more.cpu_ns;
}

static inline uint64_t clock_times_on(struct clock_times times, enum view_clock clock)
{
	return clock == VIEW_CLOCK_CPU ? times.cpu_ns : times.view_ns;
}

static inline struct clock_times sample_times(const struct sample *sample)
{
	return (struct clock_times){ sample->time_ns,
				     state_is_on_cpu(sample->key.state) ? sample->time_ns : 0 };
}

/* By primitive calls, since a total has each stack once. Zero if there were none. */
static inline struct clock_times function_row_average(const struct function_row *row)
{
	uint64_t call_cnt = row->calls.primitive;

	if (!call_cnt)
		return (struct clock_times){ 0 };
	return (struct clock_times){ row->total.view_ns / call_cnt, row->total.cpu_ns / call_cnt };
}

static inline bool function_row_has_counts(const struct function_row *row)
{
	return row->calls.all || row->resumes.all;
}
