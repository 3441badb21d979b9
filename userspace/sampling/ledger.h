/* One window's raw counters and measured totals. It scales nothing, so windows add up exactly. */
#pragma once

#include "profile/profile.h"
#include "slots.h"
#include "util/table.h"

struct ledger {
	struct table counters;
	struct table unplaced;
};

/*
 * One of three things: time that was measured at a stack, with no account; the weight of a stack's
 * samples in an account; or, with no stack, the measured time that those weights stand for.
 */
struct ledger_row {
	struct counter_key key;
	enum account account;
	uint64_t time_ns;
	uint64_t weight_ns;
	uint64_t event_cnt;
	uint64_t longest_step_ns;
	uint64_t wait_cnt;
	uint64_t longest_wait_ns;
	uint64_t carried_ns;
};

void ledger_init(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* ACCOUNT_NONE for a kind that no sample stands for. */
enum account ledger_account_of(enum time_kind kind, uint32_t gc_generation);

void ledger_add_counter(struct ledger *ledger, const struct counter_key *key,
			const struct counter *counter);
/* TIME_CPU takes all time on a CPU that the GC probes did not claim as TIME_GC_PROBED. */
void ledger_add_total(struct ledger *ledger, uint64_t thread_id, enum time_kind kind,
		      uint32_t gc_generation, uint64_t time_ns);

void ledger_visit_stacks(const struct ledger *ledger,
			 void (*visit)(void *context, uint64_t stack_id), void *context);
void ledger_visit_rows(const struct ledger *ledger,
		       void (*take)(void *context, const struct ledger_row *), void *context);
