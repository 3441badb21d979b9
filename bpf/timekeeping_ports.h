/* What the handlers call in timekeeping.h, and what that needs from BPF or from a test. */
#pragma once

#include "arch.h"
#include "slots.h"

extern struct control control;

#ifdef __bpf__
extern const volatile struct settings settings;

#define read_time_ns bpf_ktime_get_ns
#define read_random bpf_get_prandom_u32

/* All return 0. The first three are for inside an update of the clock. */
int timekeeping_advance(struct thread_slot *thread, const struct sched_counters *counters);
int timekeeping_end_unwalked_wait(struct thread_slot *thread, __u64 resumed_ns);
int timekeeping_close_entry(struct thread_slot *thread);
int timekeeping_count_sample(struct thread_slot *thread, const struct counter_key *key,
			     __u64 step_ns);
#else
extern struct settings settings;

__u64 read_time_ns(void);
__u32 read_random(void);
#endif

int count_time(struct thread_slot *thread, const struct counter_key *key,
	       const struct counter *amount, __u32 epoch);
int history_write(const struct thread_slot *thread, const struct history_entry *entry);

SHARED_INLINE bool keeps_history(void)
{
	return settings.history_capacity;
}

/* The recorder reads the clocks from another CPU, and tries again if these overlapped its read. */
SHARED_INLINE void begin_clock_update(struct thread_slot *thread)
{
	write_once(thread->sequence, thread->sequence + 1);
	order_accesses();
}

SHARED_INLINE void end_clock_update(struct thread_slot *thread)
{
	order_on_this_cpu();
	write_once(thread->sequence, thread->sequence + 1);
}

SHARED_INLINE void timekeeping_start(struct thread_slot *thread,
				     const struct sched_counters *counters)
{
	struct thread_clock *clock = &thread->clock;

	thread->epoch = read_once(control.epoch);
	thread->random_state = hash_step(0, read_random());
	clock->left_ns = clock->since_ns = read_time_ns();
	clock->counted_exec_ns = counters->exec_ns;
	clock->counted_delay_ns = clock->reported_delay_ns = counters->delay_ns;
	thread->history.start_ns = thread->history.end_ns = clock->since_ns;
}

/* At a switch-out, once the clock has advanced. The caller then sets the wait's kind. */
SHARED_INLINE void timekeeping_begin_wait(struct thread_slot *thread)
{
	thread->clock.left_ns = thread->clock.since_ns;
	thread->clock.resumed_ns = 0;
	thread->clock.earlier_ns = 0;
	thread->clock.switch_cnt++;
	if (keeps_history())
		thread->history.switch_cnt++;
}

/* Returns what the wait that ends now stands for. If that isn't 0, the caller walks the stack. */
SHARED_INLINE __u64 timekeeping_draw_wait(struct thread_slot *thread, __u64 now_ns)
{
	const struct thread_clock *clock = &thread->clock;
	__u64 length_ns = excess_u64(now_ns, clock->left_ns);
	/* A cut has counted a part of such a wait as measured, so the rest must be too. */
	__u64 threshold_ns = thread->epoch != read_once(control.epoch)
				     ? 0
				     : wait_threshold_ns(thread->walks_paid_until_ns,
							 clock->left_ns, settings.period_ns);
	__u64 weight_ns = clock->wait_kind > TIME_CPU
				  ? wait_draw_weight_ns(length_ns, threshold_ns,
							wait_next_random(&thread->random_state))
				  : 0;

	if (weight_ns)
		thread->walks_paid_until_ns =
			wait_pay_for_walk(thread->walks_paid_until_ns, now_ns, settings.period_ns);
	return weight_ns;
}

/* After any walk, which has left its result in the clock. */
SHARED_INLINE void timekeeping_end_wait(struct thread_slot *thread, __u64 now_ns, __u64 weight_ns)
{
	begin_clock_update(thread);
	thread->clock.weight_ns = weight_ns;
	thread->clock.resumed_ns = now_ns;
	end_clock_update(thread);
}

/*
 * Between its switch-in and the end of its wait, a thread's time is a wake-up's, which is measured.
 * A sample that falls there would count it twice.
 */
SHARED_INLINE bool timekeeping_is_waking(const struct thread_slot *thread)
{
	return !thread->clock.resumed_ns && thread->clock.wait_kind > TIME_CPU;
}
