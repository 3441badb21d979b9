/*
 * Moves one thread's time up to a cut into the ledger. Whatever is open then, a wait or a
 * collection, is split there: this counts the part before, and BPF later the part after.
 */
#pragma once

#include "sampling/ledger.h"

/* The slot's running totals as of the last cut. */
struct thread_tally {
	uint64_t counted_ns[TIME_KIND_SLOTS];
	uint64_t counted_gc_ns[GC_GENERATION_SLOTS];
	uint64_t counted_overflow_ns[TIME_KIND_SLOTS];
	struct gc_clock gc_at_cut;
};

/* Call it as soon after the cut as can be, since collections go on. */
void thread_tally_read_gc(struct thread_tally *tally, const struct thread_slot *slot);
/* `clock` is a copy of the slot's from before the cut, and is advanced to it. */
void thread_tally_cut(struct thread_tally *tally, const struct thread_slot *slot,
		      struct thread_clock *clock, uint64_t last_cut_ns, uint64_t cut_ns,
		      struct ledger *ledger);
