/* A window's traced time and counts, by thread and calling context, on their way to a profile. */
#pragma once

#include "slots.h"
#include "stacks/catalog.h"
#include "util/alloc.h"

struct call_key_in_window {
	uint64_t thread_id;
	uint32_t call;	/* a node of the catalog */
	uint32_t kind;	/* TIME_CPU, or a wait */
	uint64_t graft; /* with --tasks, by which it has a place in a task; or 0 */
};

struct call_amount {
	uint64_t time_ns;
	uint64_t call_cnt; /* for a wait, how many there were */
	uint64_t resume_cnt;
	struct call_span longest;
};

static inline void call_amount_add(struct call_amount *sum, struct call_amount more)
{
	sum->time_ns += more.time_ns;
	sum->call_cnt += more.call_cnt;
	sum->resume_cnt += more.resume_cnt;
	if (more.longest.time_ns > sum->longest.time_ns)
		sum->longest = more.longest;
}

static inline bool call_amount_is_empty(struct call_amount amount)
{
	return !amount.time_ns && !amount.call_cnt && !amount.resume_cnt && !amount.longest.time_ns;
}

struct call_entry {
	struct call_key_in_window key;
	struct call_amount amount;
	uint64_t callee_step_cnt; /* calls and resumes made from here */
};

struct call_segment {
	struct call_key_in_window key;
	uint64_t start_ns; /* on monotonic_ns() */
	uint64_t duration_ns;
};

/* What tracing adds to a call: to the function's own time, and to its caller's. */
struct call_cost {
	double inner_ns;
	double outer_ns;
	/*
	 * No function loses a larger share of its time to tracing than an empty one. Unlike the
	 * times, that holds when the CPU's speed changes.
	 */
	double most_share;
};

/* A thread's figures in the window, beside its entries. */
struct thread_calls {
	uint64_t thread_id; /* once it is in the profile; otherwise 0 */
	uint32_t profile_index;
	bool has_any;
	bool has_last_call;
	uint32_t last_call;
	struct call_cost cost;
	uint64_t overhead_ns;				 /* measured, and in no entry */
	uint64_t stolen_ns;				 /* of its entries' CPU time */
	struct gc_pauses gc_pauses[GC_GENERATION_SLOTS]; /* must be last */
};

struct call_ledger {
	struct table entries;
	VEC(struct call_segment) timeline;
	/* Samples of timed streams, and how many fell inside a function probe. */
	uint64_t sample_cnt;
	uint64_t inner_probe_sample_cnt;
	uint64_t outer_probe_sample_cnt;
};

/* Of a figure that only grows: what has not been counted of it yet, which now has. */
static inline uint64_t take_growth(uint64_t now, uint64_t *counted)
{
	uint64_t growth = excess_u64(now, *counted);

	*counted += growth;
	return growth;
}

void call_ledger_init(struct call_ledger *ledger);
void call_ledger_clear(struct call_ledger *ledger);
void call_ledger_add(struct call_ledger *ledger, struct catalog *catalog,
		     struct call_key_in_window key, struct call_amount amount);
