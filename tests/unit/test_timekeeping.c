/* Every estimate, as a mean over seeds, is within 1% of what the scripted scheduler played. */
#include "unit.h"

#include "analysis/scaling.h"
#include "analysis/summary.h"
#include "scripted_scheduler.h"

#include <math.h>

#define US NS_PER_US
#define MS NS_PER_MS

/* As was measured on a virtual machine. */
#define WAKE_UPS .queued_ns = 3 * US, .charged_ns = 9 * US, .unseen_ns = 8 * US

static struct act busy(uint32_t function, uint64_t length_ns)
{
	return (struct act){ function, TIME_CPU, length_ns };
}

static void assert_near(const char *clock, int function, uint64_t got_ns, uint64_t true_ns,
			uint64_t all_ns)
{
	/* A function with under 5% of the time has few samples, and is judged by its share. */
	uint64_t base_ns = true_ns < all_ns / 20 ? all_ns : true_ns;
	bool is_near = fabs((double)got_ns - (double)true_ns) <= 0.01 * (double)base_ns;

	if (!is_near)
		print_error("function %d has %.3f s of %s time, and truly %.3f s\n", function,
			    (double)got_ns / 1e9, clock, (double)true_ns / 1e9);
	assert_true(is_near);
}

static void assert_unbiased(const struct script *script, int seed_cnt)
{
	struct function_times got = { 0 }, truth = { 0 };
	uint64_t cpu_ns = 0, wall_ns = 0;

	for (int seed = 0; seed < seed_cnt; seed++) {
		struct outcome outcome = script_play(script, seed);
		struct function_times times = script_read(outcome.windows);

		for (int i = 0; i < SCRIPT_FUNCTION_CNT; i++) {
			got.cpu_ns[i] += times.cpu_ns[i];
			got.wall_ns[i] += times.wall_ns[i];
			truth.cpu_ns[i] += outcome.truth.cpu_ns[i];
			truth.wall_ns[i] += outcome.truth.wall_ns[i];
			cpu_ns += outcome.truth.cpu_ns[i];
		}
		wall_ns += outcome.lifetimes_ns;
		outcome_free(&outcome);
	}
	for (int i = 0; i < SCRIPT_FUNCTION_CNT; i++) {
		assert_near("CPU", i, got.cpu_ns[i], truth.cpu_ns[i], cpu_ns);
		assert_near("wall", i, got.wall_ns[i], truth.wall_ns[i], wall_ns);
	}
}

static struct act steady_work_and_naps(uint32_t thread, uint64_t index)
{
	index %= 201;
	return !index	   ? busy(1, 2 * MS)
	       : index % 2 ? (struct act){ 2, TIME_SLEEP, 100 * US }
			   : busy(2, 2 * US);
}

static void wake_ups_do_not_swell_steady_work(void **state)
{
	assert_unbiased(&(struct script){ steady_work_and_naps, 1, 0, 2 * NS_PER_S, NS_PER_S, 999,
					  WAKE_UPS },
			30);
}

/* As was measured for 1,000 threads that contend for the GIL. */
static void nor_do_wake_ups_that_the_scheduler_hardly_sees(void **state)
{
	assert_unbiased(&(struct script){ steady_work_and_naps, 1, 0, 2 * NS_PER_S, NS_PER_S, 999,
					  .queued_ns = 3 * US, .charged_ns = 2 * US,
					  .unseen_ns = 9 * US },
			30);
}

static struct act rare_slow_query(uint32_t thread, uint64_t index)
{
	index %= 2002;
	return index == 2001 ? (struct act){ 2, TIME_IO, 30 * MS }
	       : index % 2   ? (struct act){ 1, TIME_IO, 20 * US }
			     : busy(1, 20 * US);
}

static void a_rare_wait_amid_brief_ones_is_measured_in_every_run(void **state)
{
	const struct script script = {
		rare_slow_query, 1, 0, 2 * NS_PER_S, NS_PER_S, 99, WAKE_UPS
	};

	for (int seed = 0; seed < 5; seed++) {
		struct outcome outcome = script_play(&script, seed);
		uint64_t true_ns = outcome.truth.wall_ns[2];

		assert_in_range(script_read(outcome.windows).wall_ns[2], true_ns - true_ns / 500,
				true_ns + true_ns / 500);
		/* The first few are free, and then there is about one in each period. */
		assert_in_range(outcome.walk_cnt, 2 * 99, 2 * 99 + WALK_BACKLOG_MAX_CNT + 10);
		outcome_free(&outcome);
	}
}

/* Every tenth request is a slow one, and does other work. */
static struct act one_request(uint32_t thread, uint64_t index)
{
	const struct act quick[] = { busy(1, 300 * US),
				     { 2, TIME_IO, 500 * US },
				     busy(3, 600 * US) };
	const struct act slow[] = { busy(4, 3 * MS), { 5, TIME_LOCK, 4 * MS }, busy(3, 600 * US) };

	return index >= ARRAY_LEN(quick) ? (struct act){ 0 } : (thread % 10 ? quick : slow)[index];
}

static const struct script requests = { one_request,  4000, 500 * US, 10 * NS_PER_S,
					NS_PER_S / 2, 999,  WAKE_UPS };

static void a_process_for_each_request_is_unbiased(void **state)
{
	assert_unbiased(&requests, 30);
}

static void each_process_has_its_measured_time_and_only_its_own_stacks(void **state)
{
	struct outcome outcome = script_play(&requests, 1);
	struct profile *profile = outcome.windows;

	script_read(profile);
	table_for_each(const struct sample, sample, &profile->samples) {
		uint32_t function = script_function_of(profile, sample->key.node);
		bool is_slow = profile_thread(profile, sample->key.thread)->key.tid % 10 == 1;

		assert_true(function == 0 || function == 3 || (function > 3) == is_slow);
	}

	struct summary *summary = summary_new(profile, &(struct view){ 0 });

	assert_int_equal(summary->total_ns, outcome.lifetimes_ns);
	assert_int_equal(summary->threads.count, requests.thread_cnt);
	vec_for_each(row, &summary->threads) {
		bool is_slow = profile_thread(profile, row->thread)->key.tid % 10 == 1;

		assert_in_range(row->state_ns[STATE_CPU], is_slow ? 2600 * US : 650 * US,
				is_slow ? 4600 * US : 1150 * US);
	}
	summary_free(summary);
	outcome_free(&outcome);
}

/* A waiter asks for the GIL again every 5 ms. Threads take turns at two kinds of work. */
static struct act contending(uint32_t thread, uint64_t index)
{
	uint32_t function = (thread + index / 40) % 3 ? 1 : 2;

	return index % 2	 ? (struct act){ function, TIME_GIL, 5 * MS / function }
	       : index % 40 == 0 ? busy(function + 2, 200 * US * function)
				 : busy(function, 10 * US);
}

static void a_thousand_threads_that_contend_for_the_gil_are_unbiased(void **state)
{
	assert_unbiased(
		&(struct script){ contending, 1000, 7 * US, 2 * NS_PER_S, NS_PER_S, 999, WAKE_UPS },
		4);
}

/* Functions 1 to 7 wait for 10 us to 10 s, the briefer ones more often. */
static struct act mixed_waits(uint32_t thread, uint64_t index)
{
	static const uint32_t intervals[] = { 1, 4, 16, 64, 256, 2048, 16384 };
	uint64_t round = index / 2 + 1, length_ns = 10 * US;
	uint32_t function = 1;

	for (; function < ARRAY_LEN(intervals) && !(round % intervals[function]); function++)
		length_ns *= 10;
	return index % 2 ? (struct act){ function, TIME_IO, length_ns } : busy(1, 15 * US);
}

static const struct script mixed = { mixed_waits, 1, 0, 60 * NS_PER_S, 700 * MS, 999, WAKE_UPS };

static void waits_of_every_length_in_one_thread_are_unbiased(void **state)
{
	assert_unbiased(&mixed, 10);
}

static void so_are_they_where_the_recorder_has_to_poll(void **state)
{
	struct script script = mixed;

	script.polls_waits = true;
	assert_unbiased(&script, 30);
}

static void a_wait_whose_end_is_missed_keeps_its_time(void **state)
{
	struct script script = mixed;

	script.missed_every = 20;

	struct outcome outcome = script_play(&script, 1);
	struct function_times times = script_read(outcome.windows);

	assert_int_equal(view_sum_ns(&(struct view){ 0 }, outcome.windows), outcome.lifetimes_ns);
	assert_true(times.wall_ns[0] > 0);
	for (int function = 4; function < SCRIPT_FUNCTION_CNT; function++)
		assert_true(times.wall_ns[function] <=
			    outcome.truth.wall_ns[function] +
				    outcome.truth.wall_ns[function] / 200);
	outcome_free(&outcome);
}

static void assert_same_rows(const struct profile *expected, const struct profile *got,
			     double weight_error)
{
	struct profile *both = profile_new();

	assert_int_equal(got->samples.count, expected->samples.count);
	profile_merge(both, expected);
	profile_merge(both, got);
	assert_int_equal(both->samples.count, expected->samples.count);
	for (uint32_t i = 0; i < both->samples.count; i++) {
		const struct sample *sum = table_at(&both->samples, i);
		const struct sample *one = table_at(&expected->samples, i);
		uint64_t margin_ns = (uint64_t)(weight_error * (double)one->weight_ns);

		assert_int_equal(sum->time_ns, 2 * one->time_ns);
		assert_in_range(sum->weight_ns, 2 * one->weight_ns - margin_ns,
				2 * one->weight_ns + margin_ns);
	}
	profile_free(both);
}

static void windows_and_the_history_add_up_to_one_long_window(void **state)
{
	const struct script scripts[] = {
		mixed,
		requests,
		{ steady_work_and_naps, 3, MS, NS_PER_S, 7 * MS, 99, WAKE_UPS },
	};

	for (size_t i = 0; i < ARRAY_LEN(scripts); i++) {
		struct outcome outcome = script_play(&scripts[i], i);

		assert_same_rows(outcome.one_window, outcome.windows, 0);
		/* A drawn wait's parts are rounded to a nanosecond in another order. */
		assert_same_rows(outcome.one_window, outcome.history, 1e-3);
		outcome_free(&outcome);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wake_ups_do_not_swell_steady_work),
		cmocka_unit_test(nor_do_wake_ups_that_the_scheduler_hardly_sees),
		cmocka_unit_test(a_rare_wait_amid_brief_ones_is_measured_in_every_run),
		cmocka_unit_test(a_process_for_each_request_is_unbiased),
		cmocka_unit_test(each_process_has_its_measured_time_and_only_its_own_stacks),
		cmocka_unit_test(a_thousand_threads_that_contend_for_the_gil_are_unbiased),
		cmocka_unit_test(waits_of_every_length_in_one_thread_are_unbiased),
		cmocka_unit_test(so_are_they_where_the_recorder_has_to_poll),
		cmocka_unit_test(a_wait_whose_end_is_missed_keeps_its_time),
		cmocka_unit_test(windows_and_the_history_add_up_to_one_long_window),
	};

	return cmocka_run_group_tests_name("timekeeping", tests, NULL, NULL);
}
