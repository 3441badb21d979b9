/* Puts the parts of a recording together, and runs the loop that waits for BPF and for time. */
#include "recorder/internal.h"

#include "stacks/profile_export.h"
#include "target/proc.h"
#include "trace/hook_protocol.h"
#include "tracing/tick_clock.h"

/* However often BPF asks, which a storm of new threads does. */
#define LOOK_MIN_INTERVAL_NS (2 * NS_PER_MS)
#define LONG_RUN_LOOK_INTERVAL_NS (100 * NS_PER_MS)

static void choose_flight_options(const struct flight_options *flight, struct probe_options *out)
{
	const struct trigger_list *triggers = &flight->triggers;

	out->flight.history_capacity = flight->history_bytes / sizeof(struct history_entry);
	out->flight.drains_history = flight->makes_timeline;
	out->flight.has_triggers = triggers->count;
	for (int kind = 0; kind < EPISODE_KIND_CNT; kind++)
		out->flight.limit_ns[kind] =
			trigger_list_limit_ns(triggers, (enum incident_kind)kind);
	out->watches_signals = trigger_list_has(triggers, INCIDENT_CRASH);
}

static struct probe *open_probe(struct recorder *recorder, struct failure *failure)
{
	const struct recorder_options *options = &recorder->options;
	struct probe_options probe_options = {
		.follows_tasks = options->follows_tasks && !options->trace,
		.marks_requests = options->marks_requests,
		.samples_memory = options->samples_memory,
		.discovers = options->scope,
		.takes_all = options->scope && options->scope->is_all,
		/* Tasks, the hook, native frames and triggers need the recorder in each new
		   process. */
		.is_patient = options->scope && options->runs_for_long && !options->follows_tasks &&
			      !recorder_options_mark(options) && !options->has_native_frames &&
			      !options->flight.triggers.count,
		.native_parts = options->has_native_frames * NATIVE_USER |
				options->has_kernel_frames * NATIVE_KERNEL,
		.sample_hz = options->sample_hz,
		.counter_capacity = options->max_stacks,
		.slot_capacity = options->max_threads,
		.on_record = recorder_take_record,
		.context = recorder,
	};

	py_layout_list_heaps(probe_options.heaps);
	choose_flight_options(&options->flight, &probe_options);
	if (options->trace) {
		probe_options.purpose =
			options->trace->uses_hook ? PROBE_TRACES_BY_HOOK : PROBE_TRACES_BY_USDT;
		probe_options.node_capacity = options->trace->max_nodes;
		probe_options.timeline_capacity = options->trace->max_segments;
	}
	return probe_open(&probe_options, failure);
}

static struct recording_env *new_env(const struct recorder_options *options, struct probe *probe)
{
	struct recording_env env = {
		.scope = options->scope,
		.sample_hz = options->sample_hz,
		.max_threads = options->max_threads,
		.runs_for_long = options->runs_for_long,
		.is_trace = options->trace,
		.samples_tasks = options->follows_tasks && !options->trace,
		.next_hurry_ns = NEVER_NS,
		.probe = probe,
		.shared = probe_shared(probe),
		.python_probes = python_probes_new(probe),
		.read_cache = alloc_zeroed(1, sizeof(*env.read_cache)),
		.notes = notes_new(options->runs_for_long),
	};

	py_binary_cache_init(&env.binaries);
	return alloc_copy(&env, sizeof(env));
}

struct recorder *recorder_new(const struct recorder_options *options, struct failure *failure)
{
	if (!proc_check_mount(failure))
		return NULL;
	struct recorder *recorder = alloc_zeroed(1, sizeof(*recorder));
	const struct flight_options *flight = &recorder->options.flight;
	const struct trace_options *trace = options->trace;
	struct tick_clock clock = { 0 };

	recorder->options = *options;
	/* Before the slow load, over which its rate is measured. */
	if (trace)
		tick_clock_start(&clock);
	struct probe *probe = open_probe(recorder, failure);

	if (!probe) {
		free(recorder);
		return NULL;
	}
	recorder->env = new_env(options, probe);
	/* The hook hears of collections itself. */
	recorder->tracker = processes_new(recorder->env, !trace || !trace->uses_hook);
	recorder->table = processes_table(recorder->tracker);
	recorder->store =
		stacks_new(recorder->table, options->has_native_frames, options->has_kernel_frames);
	recorder->sampler = sampler_new(recorder->table, recorder->store);
	recorder->timeline = timeline_new(recorder->table, recorder->store, flight->history_ns,
					  flight->makes_timeline);
	recorder->resident = resident_watch_new(
		recorder->table,
		(struct resident_options){ flight->history_bytes ? flight->history_ns : 0,
					   trigger_list_has(&flight->triggers, INCIDENT_RSS) });
	if (recorder_options_mark(options) &&
	    !(recorder->marked =
		      marked_processes_new(recorder->table,
					   options->marks_requests * HOOK_MARKS_REQUESTS |
						   options->samples_memory * HOOK_SAMPLES_MEMORY,
					   failure))) {
		recorder_free(recorder);
		return NULL;
	}
	if (options->marks_requests)
		recorder->requests =
			requests_new(recorder->table, recorder->store, recorder->timeline,
				     trigger_list_limit_ns(&flight->triggers, INCIDENT_REQUEST));
	if (options->samples_memory)
		recorder->allocations = allocations_new(recorder->table, recorder->store);
	recorder->triggers = triggers_new(flight, recorder->tracker, recorder->store,
					  recorder->timeline, recorder->requests);
	if (!trace)
		return recorder;
	recorder->trace_options = *trace;
	recorder->tracer = tracer_new(trace, options->follows_tasks, &clock, recorder->tracker,
				      recorder->store, failure);
	if (recorder->tracer)
		return recorder;
	recorder_free(recorder);
	return NULL;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	struct recording_env *env = recorder->env;

	probe_detach(env->probe);
	tracer_free(recorder->tracer);
	marked_processes_free(recorder->marked);
	requests_free(recorder->requests);
	allocations_free(recorder->allocations);
	processes_free(recorder->tracker);
	python_probes_free(env->python_probes);
	probe_close(env->probe);
	triggers_free(recorder->triggers);
	resident_watch_free(recorder->resident);
	timeline_free(recorder->timeline);
	sampler_free(recorder->sampler);
	stacks_free(recorder->store);
	py_binary_cache_free(&env->binaries);
	notes_free(env->notes);
	free(env->read_cache);
	free(env);
	free(recorder);
}

static bool has_incident(struct recorder *recorder)
{
	uint64_t now_ns = monotonic_ns();

	while (!triggers_check(recorder->triggers, now_ns))
		recorder_look(recorder);
	return triggers_have_incident(recorder->triggers);
}

static const struct profile *close_trace_window(struct recorder *recorder)
{
	return tracer_add_window(recorder->tracer, recorder_close_window(recorder));
}

/* A scope may get new processes at any time. */
static bool has_nothing_to_follow(const struct recorder *recorder)
{
	return !recorder->table->live_process_cnt && !recorder->env->scope;
}

static uint64_t next_look_ns(const struct recorder *recorder, bool has_news)
{
	const struct recording_env *env = recorder->env;
	enum wake_request wake = probe_take_wakes(env->probe);
	uint64_t wanted_ns = wake || has_news ? 0 : env->next_look_ns;

	if (env->runs_for_long && !env->shared.control->polls_waits && wake != WAKE_AT_ONCE)
		wanted_ns = max_u64(wanted_ns, env->last_look_ns + LONG_RUN_LOOK_INTERVAL_NS);
	if (env->samples_tasks)
		wanted_ns = min_u64(wanted_ns, max_u64(tasks_next_round_ns(recorder->sampler),
						       wake ? 0 : env->next_look_ns));
	return max_u64(min_u64(wanted_ns, env->next_hurry_ns),
		       env->last_look_ns + LOOK_MIN_INTERVAL_NS);
}

enum recorder_event recorder_run(struct recorder *recorder, uint64_t deadline_ns, int fd)
{
	int news_fd = recorder->tracer ? tracer_news_fd(recorder->tracer) : -1;
	bool has_news = false;

	for (;;) {
		/* A last child may have taken a slot behind the look that saw its parent end. */
		if (has_nothing_to_follow(recorder))
			recorder_look(recorder);
		if (resident_watch_read_if_due(recorder->resident) && recorder->triggers)
			triggers_check_memory(recorder->triggers, recorder->resident);
		if (recorder->triggers && has_incident(recorder))
			return RECORDER_INCIDENT;
		if (has_nothing_to_follow(recorder))
			return RECORDER_TARGETS_ENDED;
		if (recorder->tracer && tracer_must_stop(recorder->tracer))
			return RECORDER_MUST_STOP;
		if (monotonic_ns() >= deadline_ns)
			return RECORDER_DEADLINE;

		uint64_t look_ns = min_u64(next_look_ns(recorder, has_news), deadline_ns);
		/* The tracer's descriptor stays readable until the look. */
		struct pollfd fds[] = { { fd, POLLIN, 0 },
					{ has_news ? -1 : news_fd, POLLIN, 0 },
					{ probe_wake_fd(recorder->env->probe), POLLIN, 0 } };

		/* These need the recorder more often than a look is due. */
		wait_until(fds, ARRAY_LEN(fds),
			   min_u64(min_u64(look_ns, triggers_due_ns(recorder->triggers)),
				   min_u64(requests_due_ns(recorder->requests),
					   resident_watch_due_ns(recorder->resident))));
		if (fds[0].revents)
			return RECORDER_FD_READABLE;
		has_news |= fds[1].revents;
		requests_read_suspended(recorder->requests);
		if (monotonic_ns() < look_ns)
			continue;
		has_news = false;
		recorder_look(recorder);
		/* One at a time, so that a program that asks without end can't keep the trace
		 * going. */
		if (recorder->tracer && tracer_take_request(recorder->tracer)) {
			close_trace_window(recorder);
			tracer_answer_request(recorder->tracer);
		}
		if (recorder->table->needs_cut || probe_counters_are_filling(recorder->env->probe))
			recorder_cut(recorder);
	}
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	struct recorder_progress progress = {
		.elapsed_ns = monotonic_ns() - recorder->env->start_ns,
		.sample_cnt = recorder->table->ended_sample_cnt,
		.live_process_cnt = recorder->table->live_process_cnt,
		.live_thread_cnt = recorder->table->live_thread_cnt,
		.saw_python = recorder->table->saw_python,
		.marking = marked_processes_progress(recorder->marked),
	};

	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->env->probe); i++)
		progress.sample_cnt += read_once(recorder->env->shared.threads[i].sample_cnt);
	if (recorder->tracer)
		progress.trace = tracer_progress(recorder->tracer);
	return progress;
}

bool recorder_needs_admin(const struct recorder *recorder)
{
	const struct recorder_options *options = &recorder->options;

	return recorder_options_mark(options) || options->has_kernel_frames ||
	       !probe_links_gc_probes(recorder->env->probe);
}

struct recorder_health recorder_health(const struct recorder *recorder)
{
	return health_report(recorder->tracker);
}

void recorder_watch_notes(struct recorder *recorder, void (*on_note)(const char *note))
{
	notes_watch(recorder->env->notes, on_note);
}

void recorder_watch_firings(struct recorder *recorder, void (*on_firing)(const char *text))
{
	triggers_watch(recorder->triggers, on_firing);
}

struct trigger_counts recorder_count_firings(const struct recorder *recorder, size_t trigger)
{
	return triggers_count(recorder->triggers, trigger);
}

/* Returns a moment up to which every thread is known, with its name. */
static uint64_t catch_up(struct recorder *recorder)
{
	uint64_t now_ns = monotonic_ns();

	recorder_look(recorder);
	processes_open(recorder->tracker, 0);
	threads_read_names(recorder->tracker, true);
	processes_learn_settings(recorder->tracker, true);
	return now_ns;
}

struct profile *recorder_recall(struct recorder *recorder, uint64_t from_ns, uint64_t to_ns)
{
	struct recall_request request = { from_ns, to_ns };
	struct recalled recalled =
		timeline_recall(recorder->timeline, &request, catch_up(recorder));

	catalog_export_free(recalled.export);
	free(recalled.gil_waits.items);
	export_hide_marks(recalled.profile);
	resident_watch_export(recorder->resident, recalled.profile);
	return recalled.profile;
}

struct profile *recorder_take_incident(struct recorder *recorder, bool is_last)
{
	struct triggers *triggers = recorder->triggers;

	if (!triggers || (!is_last && !triggers_have_incident(triggers)))
		return NULL;
	/* Its end may have come since the last look. */
	recorder_look(recorder);
	for (uint64_t now_ns = monotonic_ns(); !triggers_settle(triggers, now_ns);)
		recorder_look(recorder);
	if (!triggers_choose_incident(triggers, is_last))
		return NULL;

	struct profile *profile = triggers_build_incident(triggers, catch_up(recorder));

	resident_watch_export(recorder->resident, profile);
	return profile;
}

struct profile *recorder_copy_trace_so_far(struct recorder *recorder)
{
	struct profile *copy = profile_new();

	profile_append(copy, close_trace_window(recorder));
	return copy;
}

static struct profile *finish_trace(struct recorder *recorder)
{
	recorder_look(recorder);
	tracer_stop(recorder->tracer);
	close_trace_window(recorder);
	return tracer_finish(recorder->tracer);
}

struct profile *recorder_finish(struct recorder *recorder)
{
	struct profile *profile =
		recorder->tracer ? finish_trace(recorder) : window_close(recorder, true);

	probe_detach(recorder->env->probe);
	return profile;
}
