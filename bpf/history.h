/*
 * The entries of the flight recorder and the timeline, which take the same samples as the counters.
 *
 * A thread's entries follow each other with no gap. Each begins with a slice, whose time is
 * measured by kind but has no order. It ends with what was walked, if anything: a CPU sample, or a
 * wait. So a thread writes at a bounded rate however fast it switches, and not at all while it
 * sleeps. No entry reaches across a cut, but for a single long wait or run.
 */
#pragma once

#include "wait_sampling.h"

/* Young collections come by the thousand, and are left to the samples. */
#define HISTORY_PAUSE_MIN_NS NS_PER_MS
/* Long before its sums could overflow. */
#define SLICE_MAX_NS NS_PER_S

/* TIME_CPU, then the kinds from TIME_EPOLL to TIME_WAKING. */
#define SLICE_KIND_CNT (TIME_WAKING - TIME_EPOLL + 2)

struct history_entry {
	__u64 written_ns;
	__u64 start_ns;
	__u64 end_ns;
	__u64 stack_id;
	__u64 thread_id;
	__u32 serial; /* its place in the ring's order, plus one. Written last */
	/* TIME_NONE if nothing was walked. TIME_GC_PAUSE makes it a collection alone. */
	__u8 kind;
	__u8 gc_generation;
	/* Of a sample, or of all parts of a drawn wait. 0 for a wait that is measured. */
	__u32 weight_ns;
	/* The wait's last parts. The time between those and the slice is its first. */
	__u32 queued_ns;
	__u32 waking_ns;
	__u32 switch_cnt;
	__u32 gil_holder_tag; /* at its last wait for the GIL, or 0 */
	__u32 request_tag;    /* of what was walked, or 0 */
	__u32 slice_ns[SLICE_KIND_CNT];
};

/* Enough of a thread state's address to tell a process's threads apart. */
SHARED_INLINE __u32 thread_state_tag(__u64 state_addr)
{
	return state_addr >> 3;
}

SHARED_INLINE __u64 slice_index(__u64 kind)
{
	return bounded(excess_u64(kind + 1, TIME_EPOLL), SLICE_KIND_CNT - 1);
}

SHARED_INLINE enum time_kind slice_kind(__u32 index)
{
	return index ? index - 1 + TIME_EPOLL : TIME_CPU;
}

SHARED_INLINE __u32 saturated_u32(__u64 value)
{
	return min_u64(value, 0xffffffffU);
}

SHARED_INLINE void slice_add(struct history_entry *entry, __u64 kind, __u64 time_ns)
{
	__u32 *sum_ns = &entry->slice_ns[slice_index(kind)];

	*sum_ns = saturated_u32(*sum_ns + time_ns);
	entry->end_ns += time_ns;
}

/* Returns whether that has completed the entry. */
SHARED_INLINE bool entry_add_wait(struct history_entry *entry, __u64 kind,
				  const struct clock_step *step, const struct wait_credit *credit)
{
	__u64 waited_ns = clock_step_waited_ns(step);

	if (!waited_ns)
		return false;
	if (!credit->weight_ns) {
		for (int part = 0; part < WAIT_PART_CNT; part++)
			slice_add(entry, wait_part_kind(kind, part), step->wait_ns[part]);
		return false;
	}
	entry->kind = kind;
	entry->stack_id = credit->stack_id;
	entry->weight_ns =
		wait_is_drawn(credit) ? saturated_u32(wait_part_weight_ns(credit, waited_ns)) : 0;
	entry->queued_ns = kind == TIME_RUNQUEUE ? 0 : saturated_u32(step->wait_ns[PART_QUEUED]);
	entry->waking_ns = saturated_u32(step->wait_ns[PART_WAKING]);
	entry->end_ns += waited_ns;
	return true;
}

SHARED_INLINE void entry_add_run(struct history_entry *entry, const struct clock_step *step)
{
	slice_add(entry, TIME_CPU, step->cpu_ns);
	slice_add(entry, TIME_STOLEN, step->stolen_ns);
}

SHARED_INLINE void entry_begin_next(struct history_entry *entry)
{
	__u64 end_ns = entry->end_ns;

	__builtin_memset(entry, 0, sizeof(*entry));
	entry->start_ns = entry->end_ns = end_ns;
}
