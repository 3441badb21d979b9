/*
 * Collects a window's raw counters and measured totals, then shares each total out among the
 * stacks. Totals come from the scheduler and are never changed; samples only decide the shares.
 */
#pragma once

#include "slots.h"
#include "util/split.h"
#include "util/table.h"

struct ledger {
	struct table counters;
	struct table accounts;
};

struct ledger_share {
	struct counter_key key; /* stack_id is 0 for time that has no stack */
	uint64_t time_ns;
	uint64_t event_cnt;
	uint64_t longest_step_ns;
	bool rests_on_samples;
	bool rests_on_few_waits; /* too few for the shares of its total to be fair */
	bool is_only_sample;	 /* on a CPU, of its total */
};

void ledger_init(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* Entries with the same account key share one total. */
struct counter_key ledger_account_key(const struct counter_key *entry_key);
void ledger_add_counter(struct ledger *ledger, const struct counter_key *key,
			const struct counter *counter);
/* TIME_CPU takes all time on a CPU that the GC probes did not claim as TIME_GC_PROBED. */
void ledger_add_total(struct ledger *ledger, uint32_t thread_id, enum time_kind kind,
		      uint32_t gc_generation, uint64_t time_ns);
void ledger_add_ledger(struct ledger *ledger, const struct ledger *more);

void ledger_visit_stacks(const struct ledger *ledger,
			 void (*visit)(void *context, uint64_t stack_id), void *context);

/* The shares of each total add up to it exactly. Call it once, then clear the ledger. */
void ledger_settle(struct ledger *ledger, void (*take)(void *context, const struct ledger_share *),
		   void *context);
