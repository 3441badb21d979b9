/*
 * One wait that takes several system calls. A client may poll its socket with a short timeout again
 * and again, only so that it can look for signals. psycopg does so every 100 ms.
 */
#pragma once

#include "thread_clock.h"

/* A thread that computes for longer between two polls has stopped waiting. */
#define POLL_GAP_MAX_CPU_NS (2 * NS_PER_MS)
/* The kernel starts a poll's timer a little before the thread leaves its CPU. */
#define POLL_HEAD_START_NS (200 * NS_PER_US)

struct poll_run {
	__u64 start_ns; /* 0 if there is none */
	__u64 stack_id;
	__s64 fd;
	__u64 earlier_ns; /* the timeouts before the latest poll */
	/* Of the latest poll. */
	__u64 timeout_ns;
	__u64 cpu_ns;	    /* the thread's total as it began */
	__u64 timed_out_ns; /* 0 until it has */
};

SHARED_INLINE bool poll_run_is_open(const struct poll_run *run, const struct thread_clock *clock)
{
	return read_once(run->start_ns) &&
	       read_once(clock->total_ns[TIME_CPU]) - read_once(run->cpu_ns) < POLL_GAP_MAX_CPU_NS;
}
