/* Fills the open window's ledger: from BPF's counters and clocks, and from suspended tasks. */
#pragma once

#include "sampling/thread_tally.h"
#include "stacks/stack_store.h"

struct sampler;

struct thread_events {
	uint64_t switch_cnt;
	struct gc_pauses gc_pauses[GC_GENERATION_SLOTS];
};

struct thread_counts {
	struct thread_tally tally;
	uint64_t counted_switch_cnt;
	struct thread_events events; /* in the open window */
};

struct sampler *sampler_new(struct process_table *table, struct stack_store *store);
void sampler_free(struct sampler *sampler);
const struct ledger *sampler_ledger(const struct sampler *sampler);
struct thread_counts *sampler_counts(const struct sampler *sampler, uint64_t thread_id);

/* Returns the cut's instant. Update the process table both before this and before its end. */
uint64_t sampler_begin_cut(struct sampler *sampler);
void sampler_end_cut(struct sampler *sampler, uint64_t cut_ns);
/* Once the process table has forgotten what has ended. */
void sampler_end_window(struct sampler *sampler);

/* Samples suspended tasks if that is due, or with `now` anyway. */
void tasks_sample(struct sampler *sampler, bool now);
uint64_t tasks_next_round_ns(const struct sampler *sampler);
