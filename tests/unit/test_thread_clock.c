/* Plays a scheduler to the clock, and compares what it counts with what was played. */
#include "unit.h"

#include "thread_clock.h"
#include "trace/tree.h"

#include <stdlib.h>

#define START_NS NS_PER_S
#define TICK_NS (4 * NS_PER_MS)

struct scheduler {
	struct thread_clock clock;
	__u64 now_ns;
	__u64 next_cut_ns;
	__u64 cut_interval_ns;
	__u64 played_ns[TIME_KIND_SLOTS];
	struct sched_counters counters;
};

static struct clock_step ignored;

static __u64 sum(const __u64 times_ns[TIME_KIND_SLOTS])
{
	__u64 total_ns = 0;

	for (int kind = 0; kind < TIME_KIND_SLOTS; kind++)
		total_ns += times_ns[kind];
	return total_ns;
}

static struct scheduler start(__u64 cut_interval_ns)
{
	return (struct scheduler){
		.clock = { .since_ns = START_NS, .wait_kind = TIME_SLEEP },
		.now_ns = START_NS,
		.next_cut_ns = START_NS + cut_interval_ns,
		.cut_interval_ns = cut_interval_ns,
	};
}

static void pass(struct scheduler *scheduler, enum time_kind kind, __u64 time_ns)
{
	scheduler->now_ns += time_ns;
	scheduler->played_ns[kind] += time_ns;
	for (; scheduler->next_cut_ns <= scheduler->now_ns;
	     scheduler->next_cut_ns += scheduler->cut_interval_ns) {
		thread_clock_cut(&scheduler->clock, scheduler->next_cut_ns, &ignored);
		assert_int_equal(sum(scheduler->clock.total_ns), scheduler->next_cut_ns - START_NS);
	}
}

/* Waits, queues, runs with a sample halfway, and switches out again. */
static void play_round(struct scheduler *scheduler, enum time_kind kind, __u64 wait_ns,
		       __u64 queue_ns, __u64 run_ns, __u64 stolen_ns)
{
	struct sched_counters *counters = &scheduler->counters;

	scheduler->clock.wait_kind = kind;
	scheduler->clock.left_ns = scheduler->now_ns;
	pass(scheduler, kind, wait_ns);
	pass(scheduler, TIME_RUNQUEUE, queue_ns);
	counters->delay_ns = scheduler->played_ns[TIME_RUNQUEUE];
	scheduler->clock.resumed_ns = scheduler->now_ns;

	pass(scheduler, TIME_CPU, run_ns / 2);
	counters->exec_ns += run_ns / 2 / TICK_NS * TICK_NS;
	counters->staleness_ns = EXEC_STALENESS_NS;
	thread_clock_advance(&scheduler->clock, scheduler->now_ns, counters, &ignored);

	pass(scheduler, TIME_STOLEN, stolen_ns);
	pass(scheduler, TIME_CPU, run_ns - run_ns / 2);
	counters->exec_ns = scheduler->played_ns[TIME_CPU];
	counters->staleness_ns = 0;
	thread_clock_advance(&scheduler->clock, scheduler->now_ns, counters, &ignored);
	scheduler->clock.resumed_ns = 0;
}

static void play_at_random(struct scheduler *scheduler)
{
	unsigned seed = 1;

	for (int round = 0; round < 20000; round++) {
		enum time_kind kind = rand_r(&seed) % 3 ? TIME_SLEEP : TIME_RUNQUEUE;
		__u64 wait_ns = rand_r(&seed) % (30 * NS_PER_MS);
		__u64 queue_ns = rand_r(&seed) % (2 * NS_PER_MS);

		play_round(scheduler, kind, wait_ns, queue_ns, rand_r(&seed) % (20 * NS_PER_MS), 0);
	}
}

static void without_cuts_every_kind_is_exact(void **state)
{
	struct scheduler scheduler = start(UINT64_MAX / 2);

	play_at_random(&scheduler);
	assert_memory_equal(scheduler.clock.total_ns, scheduler.played_ns,
			    sizeof(scheduler.played_ns));
}

static void the_errors_of_many_cuts_do_not_add_up(void **state)
{
	struct scheduler scheduler = start(7 * NS_PER_MS);

	play_at_random(&scheduler);
	assert_int_equal(sum(scheduler.clock.total_ns), sum(scheduler.played_ns));
	for (int kind = 0; kind < TIME_KIND_SLOTS; kind++)
		assert_in_range(scheduler.clock.total_ns[kind],
				excess_u64(scheduler.played_ns[kind], 10 * NS_PER_MS),
				scheduler.played_ns[kind] + 10 * NS_PER_MS);
}

static void a_delay_at_a_cut_takes_nothing_from_another_kind_of_wait(void **state)
{
	struct scheduler scheduler = start(UINT64_MAX / 2);

	scheduler.next_cut_ns = START_NS + 25 * NS_PER_MS;
	play_round(&scheduler, TIME_IO, NS_PER_MS, 30 * NS_PER_MS, NS_PER_MS, 0);
	play_round(&scheduler, TIME_SLEEP, 10 * NS_PER_MS, 0, NS_PER_MS, 0);
	assert_int_equal(scheduler.clock.total_ns[TIME_SLEEP], 10 * NS_PER_MS);

	play_round(&scheduler, TIME_IO, 50 * NS_PER_MS, 0, NS_PER_MS, 0);
	assert_memory_equal(scheduler.clock.total_ns, scheduler.played_ns,
			    sizeof(scheduler.played_ns));
}

static void stolen_time_is_not_added_to_a_wait(void **state)
{
	struct scheduler scheduler = start(UINT64_MAX / 2);

	play_round(&scheduler, TIME_EPOLL, NS_PER_MS, 0, 100 * NS_PER_MS, 30 * NS_PER_MS);
	assert_int_equal(scheduler.clock.total_ns[TIME_EPOLL], NS_PER_MS);
	assert_int_equal(scheduler.clock.total_ns[TIME_STOLEN], 30 * NS_PER_MS);
}

static struct clock_step step_with_skew(__u64 wait_ns, __u64 skew_ns)
{
	struct thread_clock clock = { START_NS, START_NS, START_NS + wait_ns,
				      .wait_kind = TIME_SLEEP };
	struct sched_counters counters = { .exec_ns = NS_PER_MS };
	struct clock_step step;

	thread_clock_advance(&clock, clock.resumed_ns + NS_PER_MS + skew_ns, &counters, &step);
	return step;
}

static void only_short_waits_absorb_the_skew_of_a_switch(void **state)
{
	const __u64 ms = NS_PER_MS, skew_ns = SWITCH_SKEW_NS / 2;
	const struct clock_step got[] = { step_with_skew(ms, skew_ns),
					  step_with_skew(LONG_WAIT_NS, skew_ns) };
	const struct clock_step wanted[] = {
		{ { ms + skew_ns }, ms, .begins_wait = true },
		{ { LONG_WAIT_NS }, ms + skew_ns, .begins_wait = true }
	};

	assert_memory_equal(got, wanted, sizeof(got));
}

static void a_cpu_without_ticks_has_no_time_stolen(void **state)
{
	struct thread_clock clock = { START_NS, START_NS, START_NS, .wait_kind = TIME_SLEEP };

	for (__u64 run_ns = 0; run_ns <= 3500 * NS_PER_MS; run_ns += 10 * NS_PER_MS) {
		struct sched_counters counters = { run_ns / NS_PER_S * NS_PER_S, 0,
						   TICKLESS_EXEC_STALENESS_NS };

		thread_clock_advance(&clock, START_NS + run_ns, &counters, &ignored);
		assert_int_equal(clock.total_ns[TIME_CPU], run_ns);
	}
}

static void a_wait_whose_end_went_unseen_keeps_its_time(void **state)
{
	const __u64 ms = NS_PER_MS, now_ns = START_NS + 507 * ms;
	struct thread_clock clock = { .since_ns = START_NS,
				      .left_ns = START_NS,
				      .wait_kind = TIME_IO };
	struct sched_counters counters = { .exec_ns = 5 * ms, .delay_ns = 2 * ms };

	clock.resumed_ns = thread_clock_resumed_ns(&clock, now_ns, counters.exec_ns);
	thread_clock_advance(&clock, now_ns, &counters, &ignored);
	assert_int_equal(clock.total_ns[TIME_IO], 500 * ms);
	assert_int_equal(clock.total_ns[TIME_RUNQUEUE], 2 * ms);
	assert_int_equal(clock.total_ns[TIME_CPU], 5 * ms);
}

/* The recorder makes every cut on its copy, and BPF only the last. */
static void cuts_that_are_skipped_change_nothing(void **state)
{
	struct thread_clock each = { .since_ns = 100, .resumed_ns = 350, .wait_kind = TIME_IO };
	struct thread_clock last = each;

	for (__u64 cut_ns = 200; cut_ns <= 500; cut_ns += 100)
		thread_clock_cut(&each, cut_ns, &ignored);
	thread_clock_cut(&last, 500, &ignored);
	assert_memory_equal(&each, &last, sizeof(each));
	assert_int_equal(each.total_ns[TIME_IO], 250);
}

static void cpu_time_from_before_a_thread_runs_is_its_wake_up(void **state)
{
	struct thread_clock clock = {
		.since_ns = 1000, .left_ns = 1000, .resumed_ns = 1100, .wait_kind = TIME_SLEEP
	};
	struct sched_counters counters = { .exec_ns = 63, .delay_ns = 7 };
	struct clock_step step;

	thread_clock_advance(&clock, 1150, &counters, &step);
	assert_memory_equal(&step, (&(struct clock_step){ { 80, 7, 13 }, 50, .begins_wait = true }),
			    sizeof(step));
	assert_int_equal(thread_clock_cpu_ns(&clock, 1150), 63);
}

/* No tick falls in its runs, so a sample sees the counter of the last switch-out. */
static void the_wake_ups_of_sampled_runs_do_not_pile_up_on_a_later_wait(void **state)
{
	const __u64 waking_ns = 20 * NS_PER_US, run_cnt = 1000;
	struct thread_clock clock = { .since_ns = START_NS, .wait_kind = TIME_SLEEP };
	struct sched_counters counters = { 0 };

	for (__u64 run = 1; run <= run_cnt; run++) {
		struct clock_step step;

		clock.left_ns = clock.since_ns;
		clock.resumed_ns = clock.left_ns + 50 * NS_PER_MS + waking_ns;
		counters.staleness_ns = EXEC_STALENESS_NS;
		if (run < run_cnt)
			thread_clock_advance(&clock, clock.resumed_ns + NS_PER_MS, &counters,
					     &step);
		counters.exec_ns += waking_ns + 2 * NS_PER_MS;
		counters.staleness_ns = 0;
		thread_clock_advance(&clock, clock.resumed_ns + 2 * NS_PER_MS, &counters, &step);
		assert_in_range(step.wait_ns[PART_WAKING], 0, 2 * waking_ns);
	}
	assert_int_equal(clock.total_ns[TIME_WAKING], run_cnt * waking_ns);
	assert_int_equal(clock.total_ns[TIME_SLEEP], run_cnt * 50 * NS_PER_MS);
}

static void traced_time_is_left_to_the_call_tree(void **state)
{
	const __u64 ms = NS_PER_MS;
	struct scheduler scheduler = start(1000 * NS_PER_S);
	const struct thread_clock *clock = &scheduler.clock;

	/* From the middle of the first round's run to the middle of the third's. */
	scheduler.clock.traced_from_ns = START_NS + 14 * ms;
	scheduler.clock.traced_until_ns = START_NS + 46 * ms;
	for (int round = 0; round < 4; round++)
		play_round(&scheduler, TIME_SLEEP, 10 * ms, 2 * ms, 4 * ms, 0);
	assert_int_equal(clock->total_ns[TIME_SLEEP], 20 * ms);
	assert_int_equal(clock->total_ns[TIME_RUNQUEUE], 4 * ms);
	assert_int_equal(clock->total_ns[TIME_CPU], 8 * ms);
	assert_int_equal(clock->traced_runqueue_ns, 4 * ms);
}

static void traced_time_stands_still_in_a_pause(void **state)
{
	struct pause_clock pauses = { .earlier_ns = 5, .start_ns = 100, .end_ns = PAUSE_OPEN };

	assert_int_equal(traced_time_ns(&(struct pause_clock){ 0 }, 70), 70);
	assert_int_equal(traced_time_ns(&pauses, 70), 65);
	assert_int_equal(traced_time_ns(&pauses, 900), 95);
	pauses.end_ns = 200;
	assert_int_equal(traced_time_ns(&pauses, 150), 95);
	assert_int_equal(traced_time_ns(&pauses, 230), 125);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_cuts_every_kind_is_exact),
		cmocka_unit_test(the_errors_of_many_cuts_do_not_add_up),
		cmocka_unit_test(a_delay_at_a_cut_takes_nothing_from_another_kind_of_wait),
		cmocka_unit_test(stolen_time_is_not_added_to_a_wait),
		cmocka_unit_test(a_cpu_without_ticks_has_no_time_stolen),
		cmocka_unit_test(a_wait_whose_end_went_unseen_keeps_its_time),
		cmocka_unit_test(only_short_waits_absorb_the_skew_of_a_switch),
		cmocka_unit_test(cuts_that_are_skipped_change_nothing),
		cmocka_unit_test(cpu_time_from_before_a_thread_runs_is_its_wake_up),
		cmocka_unit_test(the_wake_ups_of_sampled_runs_do_not_pile_up_on_a_later_wait),
		cmocka_unit_test(traced_time_is_left_to_the_call_tree),
		cmocka_unit_test(traced_time_stands_still_in_a_pause),
	};

	return cmocka_run_group_tests_name("thread_clock", tests, NULL, NULL);
}
