/*
 * Divides a thread's lifetime among the kinds of time, with no gap and no overlap.
 *
 * The scheduler already counts CPU time and run-queue delay, so the clock only has to look at
 * them now and then: what is left of the elapsed time was spent in the wait that began at the last
 * switch-out. That times no wake-up, but for a fault of 6.12's, and agrees with thread_time and
 * schedstat.
 *
 * The scheduler starts to charge a thread some microseconds before it runs, where no sample can
 * fall. That CPU time is kept apart, as a part of the wait that it ended.
 *
 * The scheduler's counters lag a little. Whatever can't be credited now stays owed, since
 * counted_*_ns move only by what was credited, so errors cancel and never add up.
 *
 * A cut can't know of a delay that the scheduler has yet to report, and counts it as part of the
 * open wait. Later waits of the same kind give that time back, so no other kind loses any. The
 * clock holds one such debt, and drops it if a cut in another kind of wait makes a new one.
 */
#pragma once

#include "portable.h"
#include "time_kind.h"

/* The scheduler's CPU time for a running thread is up to one tick old, at HZ=100. */
#define EXEC_STALENESS_NS (10 * NS_PER_MS)
/* On a CPU that runs without ticks, another one updates it once a second. */
#define TICKLESS_EXEC_STALENESS_NS (2 * NS_PER_S)
/* The tracepoint fires a little after the scheduler reads its clock. More than this is steal. */
#define SWITCH_SKEW_NS (100 * NS_PER_US)

struct thread_clock {
	__u64 since_ns;	  /* everything before this is in total_ns; 0 until the clock starts */
	__u64 left_ns;	  /* the last switch-out */
	__u64 resumed_ns; /* when it ran again; 0 until then */
	__u64 counted_exec_ns;
	__u64 owed_exec_ns; /* what the last switch-out could not credit */
	__u64 counted_delay_ns;
	__u64 reported_delay_ns;
	__u64 overcounted_ns; /* delay that a cut counted as a wait of overcounted_kind */
	__u64 overcounted_kind;
	__u64 switch_cnt;
	__u64 wait_kind; /* of the time off the CPU since left_ns */
	/* What that wait stands for, once it has ended: its length, more if drawn, or nothing. */
	__u64 weight_ns;
	/* Between these, the call tree has the thread's time and total_ns does not. 0 for never. */
	__u64 traced_from_ns;
	__u64 ended;
	__u64 total_ns[TIME_KIND_SLOTS];
	__u64 traced_until_ns;
	/* What only the scheduler knows of that time. */
	__u64 traced_runqueue_ns;
	__u64 traced_stolen_ns;
	/* Where that wait was, and how long a task's step had lasted by its end. With a weight. */
	__u64 stack_id;
	__u64 step_ns;
	__u64 earlier_ns; /* of the same wait, in earlier system calls: see poll_run.h */
};

/* In the order in which they happen. */
enum wait_part {
	PART_BLOCKED, /* of the clock's wait_kind */
	PART_QUEUED,
	PART_WAKING,
	WAIT_PART_CNT,
};

/* How one step of the clock was spent. */
struct clock_step {
	__u64 wait_ns[WAIT_PART_CNT];
	__u64 cpu_ns;
	__u64 stolen_ns;
	__u64 begins_wait; /* no cut has had an earlier part of it */
};

struct sched_counters {
	__u64 exec_ns;
	__u64 delay_ns;
	__u64 staleness_ns; /* of exec_ns at most; 0 at a switch-out, where it was just updated */
};

SHARED_INLINE __u64 wait_part_kind(__u64 wait_kind, int part)
{
	return part == PART_BLOCKED ? wait_kind : part == PART_QUEUED ? TIME_RUNQUEUE : TIME_WAKING;
}

SHARED_INLINE __u64 clock_step_waited_ns(const struct clock_step *step)
{
	return step->wait_ns[PART_BLOCKED] + step->wait_ns[PART_QUEUED] +
	       step->wait_ns[PART_WAKING];
}

/* Takes the traced part out of a step that began at start_ns. */
SHARED_INLINE void thread_clock_leave_to_tree(struct thread_clock *clock, __u64 start_ns,
					      __u64 from_ns, struct clock_step *step)
{
	__u64 until_ns = read_once(clock->traced_until_ns) ?: ~0ULL;
	__u64 traced_ns = excess_u64(min_u64(clock->since_ns, until_ns),
				     max_u64(max_u64(start_ns, clock->resumed_ns), from_ns));

	step->cpu_ns = excess_u64(step->cpu_ns, traced_ns);
	/* Tracing begins and ends on a CPU, so a step's wait is on one side of that as a whole. */
	if (start_ns < from_ns || until_ns <= start_ns)
		return;
	clock->traced_runqueue_ns += step->wait_ns[PART_QUEUED];
	clock->traced_stolen_ns += step->stolen_ns;
	*step = (struct clock_step){ .cpu_ns = step->cpu_ns };
}

SHARED_INLINE void thread_clock_total(struct thread_clock *clock, __u64 start_ns,
				      struct clock_step *step)
{
	__u64 traced_from_ns = read_once(clock->traced_from_ns);

	if (traced_from_ns)
		thread_clock_leave_to_tree(clock, start_ns, traced_from_ns, step);
	/* A thread that was adopted as running has no wait of its own. */
	if (clock->wait_kind <= TIME_CPU) {
		step->cpu_ns += step->wait_ns[PART_BLOCKED] + step->wait_ns[PART_WAKING];
		step->wait_ns[PART_BLOCKED] = step->wait_ns[PART_WAKING] = 0;
	}
	clock->total_ns[TIME_CPU] += step->cpu_ns;
	clock->total_ns[time_slot(clock->wait_kind)] += step->wait_ns[PART_BLOCKED];
	clock->total_ns[TIME_RUNQUEUE] += step->wait_ns[PART_QUEUED];
	clock->total_ns[TIME_WAKING] += step->wait_ns[PART_WAKING];
	clock->total_ns[TIME_STOLEN] += step->stolen_ns;
}

/* Returns how much of a step's time off the CPU counts as run-queue delay. */
SHARED_INLINE __u64 thread_clock_take_delay(struct thread_clock *clock, __u64 delay_ns,
					    __u64 off_ns, bool begins_wait)
{
	__u64 owed_ns = excess_u64(delay_ns, clock->counted_delay_ns);
	__u64 queued_ns = min_u64(owed_ns, off_ns);
	bool is_same_kind = clock->wait_kind == clock->overcounted_kind;

	if (!begins_wait && owed_ns > off_ns + SWITCH_SKEW_NS) {
		clock->overcounted_ns =
			(is_same_kind ? clock->overcounted_ns : 0) + owed_ns - off_ns;
		clock->overcounted_kind = clock->wait_kind;
		clock->counted_delay_ns += owed_ns;
		return queued_ns;
	}

	__u64 returned_ns = is_same_kind ? min_u64(clock->overcounted_ns, off_ns - queued_ns) : 0;

	clock->overcounted_ns -= returned_ns;
	clock->counted_delay_ns += queued_ns;
	return queued_ns + returned_ns;
}

SHARED_INLINE void thread_clock_advance(struct thread_clock *clock, __u64 now_ns,
					const struct sched_counters *counters,
					struct clock_step *step)
{
	__u64 start_ns = clock->since_ns;
	__u64 left_ns = excess_u64(now_ns, start_ns);
	__u64 off_ns = left_ns;

	*step = (struct clock_step){ 0 };
	if (!start_ns || clock->ended)
		return;
	if (clock->resumed_ns)
		off_ns = min_u64(excess_u64(clock->resumed_ns, start_ns), left_ns);
	step->begins_wait = start_ns <= clock->left_ns;
	clock->since_ns += left_ns;
	clock->reported_delay_ns = counters->delay_ns;

	__u64 on_ns = left_ns - off_ns;
	__u64 queued_ns =
		thread_clock_take_delay(clock, counters->delay_ns, off_ns, step->begins_wait);

	off_ns -= queued_ns;
	left_ns -= queued_ns;

	/* A stale counter can't tell this wake-up's charge, so the last one's is paid instead. */
	__u64 repaid_ns = on_ns ? min_u64(clock->owed_exec_ns, off_ns) : 0;
	__u64 cpu_ns = min_u64(
		excess_u64(counters->exec_ns + counters->staleness_ns, clock->counted_exec_ns),
		counters->staleness_ns ? on_ns + repaid_ns : left_ns);

	left_ns -= cpu_ns;

	/* A long wait is shown as measured, so it must never be longer than it was. */
	bool is_long = excess_u64(clock->resumed_ns, clock->left_ns) >= LONG_WAIT_NS;
	__u64 blocked_ns = min_u64(left_ns, off_ns);

	left_ns -= blocked_ns;
	if (left_ns > SWITCH_SKEW_NS)
		step->stolen_ns = left_ns;
	else if (off_ns + queued_ns && !is_long)
		blocked_ns += left_ns;
	else
		cpu_ns += left_ns;
	clock->counted_exec_ns += cpu_ns;
	/* The scheduler will report this time later: don't credit it again then. */
	if (clock->wait_kind == TIME_RUNQUEUE)
		clock->counted_delay_ns += blocked_ns;
	if (clock->wait_kind == TIME_CPU)
		clock->counted_exec_ns += blocked_ns;
	clock->owed_exec_ns -= repaid_ns;
	if (!counters->staleness_ns) {
		clock->counted_delay_ns = min_u64(clock->counted_delay_ns, counters->delay_ns);
		clock->owed_exec_ns = excess_u64(counters->exec_ns, clock->counted_exec_ns);
	}
	step->wait_ns[PART_BLOCKED] = blocked_ns;
	step->wait_ns[PART_QUEUED] = queued_ns;
	step->wait_ns[PART_WAKING] = excess_u64(cpu_ns, on_ns);
	step->cpu_ns = min_u64(cpu_ns, on_ns);
	thread_clock_total(clock, start_ns, step);
}

/*
 * Advances to a cut between two sets of counters. It depends on the clock alone, so BPF and the
 * recorder can each do it in their own time and reach the same result.
 */
SHARED_INLINE void thread_clock_cut(struct thread_clock *clock, __u64 cut_ns,
				    struct clock_step *step)
{
	struct sched_counters assumed = {
		.exec_ns = clock->counted_exec_ns + excess_u64(cut_ns, clock->since_ns),
		.delay_ns = clock->reported_delay_ns,
		.staleness_ns = EXEC_STALENESS_NS,
	};

	thread_clock_advance(clock, cut_ns, &assumed, step);
}

/*
 * When a thread that is on a CPU now got there. Some kernels now and then run no program for a
 * switch-in, and then the scheduler's count of CPU time tells.
 */
SHARED_INLINE __u64 thread_clock_resumed_ns(const struct thread_clock *clock, __u64 now_ns,
					    __u64 exec_ns)
{
	if (clock->resumed_ns)
		return clock->resumed_ns;
	/* It was on its CPU already when it was adopted. */
	if (clock->wait_kind == TIME_CPU)
		return clock->since_ns;
	return max_u64(excess_u64(now_ns, excess_u64(exec_ns, clock->counted_exec_ns)),
		       clock->since_ns);
}

/* The part of the delay since the last step that lies before a wake-up, and so was none. */
SHARED_INLINE __u64 thread_clock_false_delay_ns(const struct thread_clock *clock, __u64 delay_ns,
						__u64 woken_ns)
{
	return excess_u64(excess_u64(delay_ns, clock->reported_delay_ns),
			  excess_u64(clock->resumed_ns, woken_ns));
}

/* The time that it has run so far, without its wake-ups, for a thread that is on a CPU now. */
SHARED_INLINE __u64 thread_clock_run_ns(const struct thread_clock *clock, __u64 now_ns)
{
	return clock->total_ns[TIME_CPU] +
	       excess_u64(now_ns, max_u64(clock->since_ns, clock->resumed_ns));
}

/* All its CPU time so far, wherever it is. */
SHARED_INLINE __u64 thread_clock_cpu_ns(const struct thread_clock *clock, __u64 now_ns)
{
	return clock->total_ns[TIME_WAKING] +
	       (clock->resumed_ns ? thread_clock_run_ns(clock, now_ns) : clock->total_ns[TIME_CPU]);
}
