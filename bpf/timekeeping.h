/*
 * What a switch-out, the end of a wait and a sample do to a thread's time. Each step of its clock
 * goes from here to both the counters and the history, so the two can't disagree.
 *
 * It knows nothing of the kernel, and compiles for the host too, where tests run it under a
 * scripted scheduler. Only timekeeping.bpf.c and those tests include it.
 */
#pragma once

#include "timekeeping_ports.h"

SHARED_ROUTINE int timekeeping_close_entry(struct thread_slot *thread)
{
	if (!thread || !keeps_history())
		return 0;
	if (thread->history.end_ns > thread->history.start_ns || thread->history.kind)
		history_write(thread, &thread->history);
	entry_begin_next(&thread->history);
	return 0;
}

SHARED_ROUTINE int timekeeping_add_to_history(struct thread_slot *thread,
					      const struct clock_step *step)
{
	if (!thread || !step)
		return 0;
	struct history_entry *open = &thread->history;
	struct wait_credit credit = wait_credit_of(&thread->clock, &thread->blocked);

	if (thread->clock.wait_kind == TIME_GIL && clock_step_waited_ns(step))
		open->gil_holder_tag = thread->watch.gil_holder_tag;
	if (entry_add_wait(open, thread->clock.wait_kind, step, &credit))
		timekeeping_close_entry(thread);
	entry_add_run(open, step);
	if (open->end_ns - open->start_ns >= SLICE_MAX_NS)
		timekeeping_close_entry(thread);
	return 0;
}

SHARED_ROUTINE int timekeeping_count_wait(struct thread_slot *thread, const struct clock_step *step)
{
	if (!thread || !step)
		return 0;
	struct wait_credit credit = wait_credit_of(&thread->clock, &thread->blocked);
	struct counter_key key = { credit.stack_id, thread->id, thread->clock.wait_kind };
	struct counter amount;

	counter_of_wait(&amount, &credit, step);
	return count_time(thread, &key, &amount, thread->epoch);
}

/* Apart, so that its locals are off BPF's small stack by the time that the history is written. */
SHARED_ROUTINE int timekeeping_cut_clock(struct thread_slot *thread, __u64 cut_ns,
					 struct clock_step *step)
{
	if (thread && step)
		thread_clock_cut(&thread->clock, cut_ns, step);
	return 0;
}

SHARED_ROUTINE int timekeeping_cut(struct thread_slot *thread, __u32 epoch)
{
	struct clock_step step = { 0 };

	if (!thread)
		return 0;
	/* The recorder counts the time before the cut itself, from this copy. */
	thread->clock_before_cut = thread->clock;
	timekeeping_cut_clock(thread, control.cut_ns[epoch % 2], &step);
	thread->epoch = epoch;
	if (keeps_history()) {
		timekeeping_add_to_history(thread, &step);
		timekeeping_close_entry(thread);
	}
	return 0;
}

/*
 * For a wait that no program could walk as it ended. Where that is the rule, the recorder reads
 * blocked threads once in each period, which takes a wait with just the chance that a draw would.
 */
SHARED_ROUTINE int timekeeping_end_unwalked_wait(struct thread_slot *thread, __u64 resumed_ns)
{
	if (!thread)
		return 0;
	struct thread_clock *clock = &thread->clock;
	__u64 length_ns = excess_u64(resumed_ns, clock->left_ns);
	bool was_read = thread->blocked.left_ns == clock->left_ns;

	if (clock->wait_kind <= TIME_CPU)
		clock->weight_ns = 0;
	else if (length_ns >= settings.period_ns || thread->epoch != read_once(control.epoch))
		clock->weight_ns = length_ns;
	else
		clock->weight_ns = was_read && control.polls_waits ? settings.period_ns : 0;
	clock->stack_id = was_read ? thread->blocked.stack_id : 0;
	clock->step_ns = length_ns;
	clock->resumed_ns = resumed_ns;
	return 0;
}

SHARED_ROUTINE int timekeeping_advance(struct thread_slot *thread,
				       const struct sched_counters *counters)
{
	if (!thread || !counters)
		return 0;
	struct thread_clock *clock = &thread->clock;
	/* In this order, so that the time is never before the epoch's cut. */
	__u32 epoch = read_once(control.epoch);
	__u64 now_ns = read_time_ns();
	struct clock_step step;

	if (!clock->resumed_ns) {
		__u64 resumed_ns = thread_clock_resumed_ns(clock, now_ns, counters->exec_ns);

		/* The recorder has counted it as waiting up to the cut. */
		if (thread->epoch != epoch)
			resumed_ns = max_u64(resumed_ns, control.cut_ns[epoch % 2]);
		timekeeping_end_unwalked_wait(thread, resumed_ns);
	}
	if (thread->epoch != epoch)
		timekeeping_cut(thread, epoch);
	if (thread->woken_ns) {
		clock->counted_delay_ns +=
			thread_clock_false_delay_ns(clock, counters->delay_ns, thread->woken_ns);
		thread->woken_ns = 0;
	}
	thread_clock_advance(clock, now_ns, counters, &step);
	if (clock->weight_ns && clock_step_waited_ns(&step))
		timekeeping_count_wait(thread, &step);
	if (keeps_history())
		timekeeping_add_to_history(thread, &step);
	return 0;
}

SHARED_ROUTINE int timekeeping_count_sample(struct thread_slot *thread,
					    const struct counter_key *key, __u64 step_ns)
{
	if (!thread || !key)
		return 0;
	struct counter one = { .event_cnt = 1,
			       .longest_ns = step_ns,
			       .weight_ns = { settings.period_ns } };

	count_time(thread, key, &one, thread->epoch);
	if (!keeps_history())
		return 0;
	begin_clock_update(thread);
	thread->history.stack_id = key->stack_id;
	thread->history.kind = key->kind;
	thread->history.gc_generation = key->gc_generation;
	thread->history.weight_ns = settings.period_ns;
	timekeeping_close_entry(thread);
	end_clock_update(thread);
	return 0;
}
