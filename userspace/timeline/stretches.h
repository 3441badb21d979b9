/*
 * Turns one thread's entries of the history into stretches, each with one kind and one stack.
 *
 * Figures come from the stretches' measured lengths and their samples' weights, as a window's do.
 * A slice's time has no order and no stacks, though. For drawing, and for a verdict, each part of
 * it shows the thread's nearest sample of its kind, but never one from across the edge of an
 * incident or of a collection.
 */
#pragma once

#include "sampling/ledger.h"
#include "util/alloc.h"

#include <stdint.h>

struct stretch {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t stack_id; /* 0 if it has none */
	enum time_kind kind;
	uint8_t gc_generation;
	bool is_event; /* a sample, or the first part of a wait */
	uint32_t gil_holder_tag;
	enum account account; /* as for a segment */
	uint64_t weight_ns;
};

typedef VEC(struct stretch) stretch_list;

/* An incident in the thread's process. All zeros if there is none. */
struct spotlight {
	uint64_t start_ns;
	uint64_t end_ns;
	bool is_stall; /* so it has no idle time */
	/* A CPU sample that the recorder took, for an incident that may be too short to have one.
	 */
	struct stretch look;
};

/* The entries are in order of start. Adds to the list, in order. */
void stretches_lay_out(const struct history_entry *entries, size_t entry_cnt,
		       const struct spotlight *spotlight, uint64_t period_ns, stretch_list *out);
