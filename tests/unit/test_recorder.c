/* The whole recorder on a scripted host: windows, discovery, scopes and triggers, exactly. */
#include "unit.h"

#include "analysis/scaling.h"
#include "host/host.h"
#include "profile/losses.h"
#include "recorder/recorder.h"

/* Above any real one, such as the test's own. */
#define FIRST_PID 5000000
#define PYTHON 1
#define SHELL 2
#define INCIDENTS_MAX 32

static const struct scope all = { .is_all = true };
static const struct scope shop = { .cgroup = { "/shop" } };

struct recording {
	struct recorder *recorder;
	struct profile *profile; /* all its windows */
	struct profile *incidents[INCIDENTS_MAX];
	size_t incident_cnt;
};

static void add(struct host_process process)
{
	process.pid = process.pid ?: FIRST_PID + (pid_t)host.processes.count;
	process.program_id = process.program_id ?: PYTHON;
	process.is_python |= process.program_id == PYTHON;
	vec_push(&host.processes, process);
}

static struct recorder_options agent_of(const struct scope *scope)
{
	return (struct recorder_options){ .sample_hz = 100,
					  .max_stacks = 1024,
					  .max_threads = 128,
					  .scope = scope,
					  .runs_for_long = true };
}

static struct recording record(struct recorder_options options, uint64_t window_ms,
			       uint64_t window_cnt)
{
	struct failure failure;
	struct recording made = { recorder_new(&options, &failure), profile_new() };

	assert_true(recorder_watch_scope(made.recorder, &failure));
	for (uint64_t i = 1; i <= window_cnt; i++) {
		while (recorder_run(made.recorder, HOST_START_NS + i * window_ms * NS_PER_MS, -1) ==
		       RECORDER_INCIDENT)
			made.incidents[made.incident_cnt++ % INCIDENTS_MAX] =
				recorder_take_incident(made.recorder, false);

		struct profile *window = recorder_close_window(made.recorder);

		profile_append(made.profile, window);
		profile_free(window);
	}
	scaling_apply_to_all(made.profile);
	return made;
}

static void finish(struct recording *recording)
{
	for (size_t i = 0; i < INCIDENTS_MAX; i++)
		profile_free(recording->incidents[i]);
	profile_free(recording->profile);
	recorder_free(recording->recorder);
}

/* With NULL for either, of any service or with any leaf. */
static uint64_t time_ms(const struct profile *profile, const char *service, enum thread_state state,
			const char *leaf)
{
	uint64_t time_ns = 0;

	table_for_each(const struct sample, sample, &profile->samples) {
		uint32_t process = profile_thread(profile, sample->key.thread)->key.process;
		const struct function *function =
			profile_function(profile, profile_node_function(profile, sample->key.node));

		if (sample->key.state == state &&
		    (!leaf || !strcmp(profile_string(profile, function->key.name), leaf)) &&
		    (!service ||
		     !strcmp(profile_label(profile, process, LABEL_SERVICE) ?: "", service)))
			time_ns += sample->time_ns;
	}
	return (time_ns + NS_PER_US) / NS_PER_MS;
}

static uint64_t too_brief_cnt(const struct profile *profile)
{
	table_for_each(const struct loss, loss, &profile->losses) {
		if (!strcmp(profile_string(profile, loss->key), LOST_PROCESSES_PUT_OFF))
			return loss->count;
	}
	return 0;
}

static void windows_that_cut_runs_and_waits_lose_nothing(void **state)
{
	add((struct host_process){ .service = "web", .run_ms = 30, .sleep_ms = 70 });

	struct recording made = record(agent_of(&all), 125, 80);

	assert_int_equal(time_ms(made.profile, "web", STATE_CPU, "leaf"), 3000);
	assert_int_equal(time_ms(made.profile, "web", STATE_SLEEP, "leaf"), 7000);
	assert_int_equal(made.profile->losses.count, 0);
	finish(&made);
}

static void the_history_has_the_figures_of_the_windows(void **state)
{
	struct recorder_options options = agent_of(&all);

	options.flight = (struct flight_options)FLIGHT_DEFAULT_OPTIONS;
	add((struct host_process){ .run_ms = 30, .sleep_ms = 70 });
	add((struct host_process){
		.start_ms = 1200, .end_ms = 1700, .run_ms = 20, .sleep_ms = 30 });

	struct recording made = record(options, 1000, 3);
	struct profile *recalled = recorder_recall(made.recorder, HOST_START_NS, host.now_ns);

	scaling_apply_to_all(recalled);
	assert_int_equal(time_ms(recalled, NULL, STATE_CPU, "leaf"), 1100);
	assert_int_equal(time_ms(made.profile, NULL, STATE_CPU, "leaf"), 1100);
	assert_int_equal(time_ms(recalled, NULL, STATE_SLEEP, "leaf"), 2400);
	assert_int_equal(time_ms(made.profile, NULL, STATE_SLEEP, "leaf"), 2400);
	profile_free(recalled);
	finish(&made);
}

/* Twenty a second, each of which computes for 10 ms and sleeps for 40. */
static void add_jobs(uint64_t count, const char *service, const char *cgroup)
{
	for (uint64_t i = 0; i < count; i++)
		add((struct host_process){ .service = service,
					   .cgroup = cgroup,
					   .start_ms = 100 + 50 * i,
					   .end_ms = 150 + 50 * i,
					   .run_ms = 10,
					   .sleep_ms = 40 });
}

static void brief_jobs_cost_no_look_once_their_program_is_known(void **state)
{
	add_jobs(190, "job", NULL);

	struct recording made = record(agent_of(&all), 10000, 1);

	assert_int_equal(made.profile->processes.count, 190);
	/* The first is examined once its dynamic linker has had 4 ms. */
	assert_int_equal(time_ms(made.profile, "job", STATE_CPU, "leaf"), 1900 - 4);
	assert_int_equal(time_ms(made.profile, "job", STATE_SLEEP, "leaf"), 7600);
	assert_in_range(host.examination_cnt, 1, 2);
	assert_int_equal(host.opening_cnt, 0);
	/* One a second, and those of the start, the first job and the cut. */
	assert_in_range(host.look_cnt, 10, 17);
	finish(&made);
}

static void a_cgroup_has_its_own_jobs_alone(void **state)
{
	add_jobs(20, "ours", "/shop/cart");
	add_jobs(20, "theirs", "/shopping");

	struct recording made = record(agent_of(&shop), 2000, 1);

	assert_int_equal(made.profile->processes.count, 20);
	assert_int_equal(time_ms(made.profile, "ours", STATE_SLEEP, "leaf"), 800);
	finish(&made);
}

static void a_cgroups_python_is_counted_before_it_is_followed_and_other_programs_never(void **state)
{
	add((struct host_process){ .program_id = SHELL, .cgroup = "/shop", .run_ms = 1 });
	add((struct host_process){
		.cgroup = "/", .run_ms = 1, .move_ms = 1, .later_cgroup = "/shop" });

	struct recording made = record(agent_of(&shop), 1000, 1);

	assert_int_equal(time_ms(made.profile, NULL, STATE_CPU, "[python]"), 100);
	assert_int_equal(time_ms(made.profile, NULL, STATE_CPU, NULL), 1000);
	finish(&made);
}

static void a_process_that_leaves_is_counted_until_the_next_scan(void **state)
{
	add((struct host_process){
		.cgroup = "/shop", .sleep_ms = 1, .move_ms = 1500, .later_cgroup = "/" });

	struct recording made = record(agent_of(&shop), 5000, 1);

	/* The scan is at 2 s, and it hurries the next look. */
	assert_int_equal(time_ms(made.profile, NULL, STATE_SLEEP, NULL), 2002);
	finish(&made);
}

static void a_pid_that_is_used_again_is_another_process(void **state)
{
	add((struct host_process){ .sleep_ms = 1 });
	add((struct host_process){ 1, .service = "first", .start_ms = 100, .end_ms = 200,
				   .sleep_ms = 1 });
	add((struct host_process){ 1, .service = "second", .start_ms = 300, .sleep_ms = 1 });

	struct recording made = record(agent_of(&all), 1000, 1);

	assert_int_equal(time_ms(made.profile, "first", STATE_SLEEP, "leaf"), 100);
	assert_int_equal(time_ms(made.profile, "second", STATE_SLEEP, "leaf"), 700);
	finish(&made);
}

static void add_storm(uint64_t count, bool each_is_new)
{
	for (uint64_t i = 1; i <= count; i++)
		add((struct host_process){ .program_id = SHELL + i * each_is_new,
					   .start_ms = 5 * i,
					   .end_ms = 5 * i + 250,
					   .sleep_ms = 1 });
}

static void a_storm_of_a_known_program_loses_nothing(void **state)
{
	add_storm(900, false);

	struct recording made = record(agent_of(&all), 5000, 1);

	assert_int_equal(too_brief_cnt(made.profile), 0);
	finish(&made);
}

static void in_a_storm_of_new_programs_the_cost_is_bounded_and_the_rest_are_counted(void **state)
{
	add_storm(900, true);
	add((struct host_process){ .service = "busy", .start_ms = 2503, .run_ms = 1 });

	struct recording made = record(agent_of(&all), 5000, 1);

	/* 16 a second that hurry it, and 0.1% of a core after a burst of 20 ms. */
	assert_in_range(host.examination_cnt, 16 * 4,
			16ULL * 5 + (25 * NS_PER_MS) / HOST_EXAMINATION_NS + 2);
	assert_int_equal(too_brief_cnt(made.profile) + host.examination_cnt - 2, 900);
	assert_in_range(time_ms(made.profile, "busy", STATE_CPU, "leaf"), 2497 - 120, 2497);
	finish(&made);
}

static struct recorder_options armed_with(const char *rule)
{
	struct recorder_options options = agent_of(&all);
	struct failure failure;

	options.flight = (struct flight_options)FLIGHT_DEFAULT_OPTIONS;
	options.flight.cooldown_ns = 10 * NS_PER_S;
	assert_true(trigger_list_add(&options.flight.triggers, rule, &failure));
	return options;
}

static void a_crash_loop_fires_once_in_each_cool_down_for_each_service(void **state)
{
	add((struct host_process){ .sleep_ms = 1 });
	for (uint64_t i = 1; i < 25; i++)
		add((struct host_process){ .service = i == 5 ? "other" : "web",
					   .start_ms = 1000 * i,
					   .end_ms = 1000 * i + 500,
					   .sleep_ms = 1,
					   .exit_signal = 11 });

	struct recording made = record(armed_with("crash"), 25000, 1);
	struct trigger_counts counts = recorder_count_firings(made.recorder, 0);

	assert_int_equal(made.incident_cnt, 4);
	assert_int_equal(counts.fired_cnt, 4);
	assert_int_equal(counts.suppressed_cnt, 20);
	assert_int_equal(time_ms(made.incidents[1], "other", STATE_SLEEP, NULL), 500);
	finish(&made);
}

static void the_cpu_rule_fires_just_above_its_limit(void **state)
{
	add((struct host_process){ .service = "above", .run_ms = 51, .sleep_ms = 49 });
	add((struct host_process){ .service = "below", .run_ms = 49, .sleep_ms = 51 });

	struct recording made = record(armed_with("cpu>50%:1s"), 30000, 1);

	assert_int_equal(made.incident_cnt, 1);
	for (size_t i = 0; i < made.incident_cnt; i++) {
		assert_int_equal(made.incidents[i]->incidents.items[0].cpu_ns, 510 * NS_PER_MS);
		assert_string_equal(profile_label(made.incidents[i], 0, LABEL_SERVICE), "above");
	}
	finish(&made);
}

#define on_host(test) cmocka_unit_test_setup_teardown(test, host_begin, host_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_host(windows_that_cut_runs_and_waits_lose_nothing),
		on_host(the_history_has_the_figures_of_the_windows),
		on_host(brief_jobs_cost_no_look_once_their_program_is_known),
		on_host(a_cgroup_has_its_own_jobs_alone),
		on_host(a_cgroups_python_is_counted_before_it_is_followed_and_other_programs_never),
		on_host(a_process_that_leaves_is_counted_until_the_next_scan),
		on_host(a_pid_that_is_used_again_is_another_process),
		on_host(a_storm_of_a_known_program_loses_nothing),
		on_host(in_a_storm_of_new_programs_the_cost_is_bounded_and_the_rest_are_counted),
		on_host(a_crash_loop_fires_once_in_each_cool_down_for_each_service),
		on_host(the_cpu_rule_fires_just_above_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
