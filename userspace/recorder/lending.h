/*
 * Gives stacks to the CPU time of threads that no sample fell into.
 *
 * A thread that runs for a fifth of a sampling period is sampled one time in five, and that sample
 * is then scaled to its own short time. Left at that, a thread-per-request server's handlers would
 * show at a fifth of their cost. The threads that were sampled exactly once are a fair draw from
 * those that were missed, so they lend them their stacks.
 */
#pragma once

#include "recorder/ledger.h"

/* Fewer would be a guess. */
#define LENDERS_MIN 10

struct lending {
	struct table pools;
};

void lending_init(struct lending *lending);

/* A family is the threads that may stand in for each other. */
void lending_add_lender(struct lending *lending, uint32_t family, const struct counter_key *key,
			uint64_t weight);
void lending_add_borrower(struct lending *lending, uint32_t family,
			  const struct ledger_share *share);

/*
 * Hands over all the borrowers' time, and frees the lending. A share has its borrower's thread and
 * a lender's stack, or no stack where there were too few lenders.
 */
void lending_settle(struct lending *lending,
		    void (*take)(void *context, const struct ledger_share *), void *context);
