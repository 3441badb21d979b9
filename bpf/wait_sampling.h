/*
 * Chooses which waits are walked, and what each stands for.
 *
 * The choice is made when a wait ends. Its stack hasn't changed, and its length is known. A wait
 * as long as the thread's threshold is counted as measured. A shorter one is taken with a chance of
 * length / threshold, and then weighs the threshold. Either way its expected weight is its length,
 * whatever the threshold was, so the sum for any stack is unbiased.
 *
 * The threshold is zero while a thread has had few walks lately. It rises to a sampling period as
 * they pile up, which holds a busy thread to about one walk in each period.
 */
#pragma once

#include "thread_clock.h"

/* A thread may be this many walks ahead of one in each period before any wait is skipped. */
#define WALK_BURST_CNT 64
#define WALKS_PER_DOUBLING 8
#define THRESHOLD_DOUBLING_CNT 7
#define WALK_BACKLOG_MAX_CNT (WALK_BURST_CNT + WALKS_PER_DOUBLING * (THRESHOLD_DOUBLING_CNT + 1))

/* `paid_until_ns` is how far ahead the thread's walks have used up its allowance. */
SHARED_INLINE __u64 wait_threshold_ns(__u64 paid_until_ns, __u64 start_ns, __u64 period_ns)
{
	__u64 backlog_cnt = excess_u64(paid_until_ns, start_ns) / period_ns;

	if (backlog_cnt < WALK_BURST_CNT)
		return 0;
	return period_ns >> excess_u64(THRESHOLD_DOUBLING_CNT,
				       (backlog_cnt - WALK_BURST_CNT) / WALKS_PER_DOUBLING);
}

SHARED_INLINE __u64 wait_pay_for_walk(__u64 paid_until_ns, __u64 now_ns, __u64 period_ns)
{
	return min_u64(max_u64(paid_until_ns, now_ns) + period_ns,
		       now_ns + WALK_BACKLOG_MAX_CNT * period_ns);
}

/* Knuth's linear generator. The kernel's own would add two calls to each switch. */
SHARED_INLINE __u32 wait_next_random(__u64 *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 32;
}

/* Returns 0 for a wait that is not taken. */
SHARED_INLINE __u64 wait_draw_weight_ns(__u64 length_ns, __u64 threshold_ns, __u32 random)
{
	if (length_ns >= threshold_ns)
		return length_ns;
	return random * threshold_ns >> 32 < length_ns ? threshold_ns : 0;
}

/* A stack that the recorder read while the thread stayed off the CPU. */
struct blocked_stack {
	__u64 left_ns;	/* names the wait that it belongs to */
	__u64 stack_id; /* 0 until the read is done */
};

/* How to count the parts of the last wait. */
struct wait_credit {
	__u64 stack_id; /* 0 if there is none */
	__u64 step_ns;	/* if it is in a task's step, that has lasted this long at least */
	__u64 length_ns;
	__u64 weight_ns;
	__u64 earlier_ns;
};

/* Only a cut counts a wait that is still open, and then always as measured. */
SHARED_INLINE struct wait_credit wait_credit_of(const struct thread_clock *clock,
						const struct blocked_stack *blocked)
{
	__u64 length_ns = excess_u64(clock->resumed_ns ?: clock->since_ns, clock->left_ns);

	if (clock->resumed_ns)
		return (struct wait_credit){ clock->stack_id, clock->step_ns, length_ns,
					     clock->weight_ns, clock->earlier_ns };
	return (struct wait_credit){ blocked->left_ns == clock->left_ns ? blocked->stack_id : 0,
				     length_ns, length_ns,
				     clock->wait_kind > TIME_CPU ? length_ns : 0,
				     clock->earlier_ns };
}

SHARED_INLINE bool wait_is_drawn(const struct wait_credit *credit)
{
	return credit->weight_ns > credit->length_ns;
}

/* For a drawn wait, which is shorter than a second, so that this can't overflow. */
SHARED_INLINE __u64 wait_part_weight_ns(const struct wait_credit *credit, __u64 part_ns)
{
	return part_ns * credit->weight_ns / max_u64(credit->length_ns, 1);
}

/* How many waits it stands for. That is rounded up or down by chance, so that sums are unbiased. */
SHARED_INLINE __u64 wait_count(const struct wait_credit *credit)
{
	__u64 length_ns = max_u64(credit->length_ns, 1);

	return (credit->weight_ns + hash_pair(credit->stack_id, length_ns) % length_ns) / length_ns;
}
