/* What the triggers watch in each thread. An episode is one stall, collection or wait. */
#pragma once

#include "thread_clock.h"

/* In the order of enum incident_kind. */
enum episode_kind {
	EPISODE_STALL,
	EPISODE_GC,
	EPISODE_GIL_WAIT,
	EPISODE_WAIT,
	EPISODE_KIND_CNT,
};

struct thread_watch {
	__u64 polled_ns;  /* when it last left its selector, as far as its clock doesn't say */
	__u64 adopted_ns; /* polled_ns begins as this: it may be stalled already */
	__u64 resumed_ns; /* the switch-in before its last switch-out */

	/* These tell the loop's own selector from an epoll call made by code that the loop called.
	 */
	__u64 selector_sp;
	__u64 inner_context_addr;
	__u64 inner_context_version;
	__u32 last_epoll_was_inner;

	/* CPython waits for the GIL 5 ms at a time. This is since the first of those, or 0. */
	__u64 gil_start_ns;
	__u64 gil_switch_cnt;
	__u32 gil_holder_tag;
	__u32 state_tag;       /* its own, which outlasts its thread state */
	__u32 woke_gil_waiter; /* since its last switch-out */

	/* A collection that no probe reports. It starts halfway between two walks. */
	__u64 gc_start_ns;
	__u64 gc_first_seen_ns;
	__u64 gc_collection_id;
	__u64 walked_ns;

	/* At the last signal that had no handler. */
	__u64 signal_stack_id;
	__u64 signal;
};

/* One that lasted as long as a rule's limit has ended. */
struct episode_record {
	__u32 type;
	__u16 kind;
	__u8 is_estimate;
	__u8 wait_kind; /* this and the stack only for EPISODE_WAIT */
	__u64 stack_id;
	__u64 thread_id;
	__u64 start_ns;
	__u64 end_ns;
};

/* 0 while it is in its selector, and for a thread that has never been. */
SHARED_INLINE __u64 stall_start_ns(const struct thread_watch *watch,
				   const struct thread_clock *clock)
{
	__u64 polled_ns = read_once(watch->polled_ns);

	if (read_once(clock->wait_kind) != TIME_EPOLL || read_once(watch->last_epoll_was_inner))
		return polled_ns;

	__u64 resumed_ns = read_once(clock->resumed_ns);

	return resumed_ns ? max_u64(resumed_ns, polled_ns) : 0;
}

/* Those of the program's own making. The stack tells which of them are idle or parked. */
SHARED_INLINE bool wait_is_watched(__u64 kind)
{
	return kind == TIME_EPOLL || kind == TIME_POLL || kind == TIME_LOCK || kind == TIME_IO ||
	       kind == TIME_SLEEP || kind == TIME_OTHER;
}

/* One that was seen for only a moment may have lasted no longer, whatever its margins. */
SHARED_INLINE bool collection_is_confirmed(const struct thread_watch *watch, __u64 known_to_ns,
					   __u64 limit_ns, __u64 period_ns)
{
	return excess_u64(known_to_ns, watch->gc_first_seen_ns) >= min_u64(limit_ns, period_ns) / 2;
}

/* What a walk found at a switch-out holds until the thread runs again. */
SHARED_INLINE void extend_last_walk(struct thread_watch *watch, const struct thread_clock *clock)
{
	if (clock->resumed_ns && watch->walked_ns == clock->left_ns)
		watch->walked_ns = clock->resumed_ns;
}
