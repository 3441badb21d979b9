/* Cuts the counters, and closes windows. */
#include "recorder/internal.h"

void recorder_cut(struct recorder *recorder)
{
	const struct flight_options *flight = &recorder->options.flight;

	recorder_look(recorder);
	processes_open(recorder->tracker, 0);

	uint64_t cut_ns = sampler_begin_cut(recorder->sampler);

	recorder_look(recorder);
	sampler_end_cut(recorder->sampler, cut_ns);
	processes_cut(recorder->tracker, cut_ns);
	stacks_tidy(recorder->store, flight->history_bytes ? flight->history_ns : 0);
	recorder->env->last_cut_ns = cut_ns;
}

static void evict_stacks(struct recorder *recorder)
{
	if (stacks_are_evicting(recorder->store)) {
		ledger_visit_stacks(sampler_ledger(recorder->sampler), stacks_mark_used,
				    recorder->store);
		history_mark_stacks(recorder->timeline);
		requests_mark_stacks(recorder->requests);
		allocations_mark_stacks(recorder->allocations);
		if (recorder->triggers)
			triggers_mark_stacks(recorder->triggers);
	}
	stacks_evict_unused(recorder->store);
}

static void begin_next_window(struct recorder *recorder)
{
	struct recording_env *env = recorder->env;

	if (env->runs_for_long || recorder->triggers) {
		evict_stacks(recorder);
		notes_end_window(env->notes);
	}
	processes_forget_ended(recorder->tracker, history_end_window(recorder->timeline));
	stacks_prune(recorder->store);
	sampler_end_window(recorder->sampler);
	requests_end_window(recorder->requests);
	marked_processes_end_window(recorder->marked);
	allocations_end_window(recorder->allocations);
	resident_watch_end_window(recorder->resident);
	if (recorder->triggers)
		triggers_prune(recorder->triggers);
	if (recorder->tracer)
		tracer_end_window(recorder->tracer);
	env->window_start_unix_ns += env->last_cut_ns - env->window_start_ns;
	env->window_start_ns = env->last_cut_ns;
}

struct profile *window_close(struct recorder *recorder, bool is_last)
{
	tasks_sample(recorder->sampler, true);
	requests_hold_marks(recorder->requests, is_last);
	recorder_cut(recorder);
	marked_processes_look(recorder->marked, is_last);
	resident_watch_read_at_cut(recorder->resident);
	requests_cut(recorder->requests);
	if (recorder->tracer) {
		tracer_await_replay(recorder->tracer);
		recorder_look(recorder);
		tracer_collect(recorder->tracer);
		/* The target ran on meanwhile. A function's name is sent before its first call. */
		probe_read_records(recorder->env->probe);
	}
	threads_read_names(recorder->tracker, true);
	recorder_tick(recorder);
	processes_learn_settings(recorder->tracker, true);
	health_check(recorder->tracker, true);
	struct profile *profile = window_build_profile(recorder);

	begin_next_window(recorder);
	return profile;
}

struct profile *recorder_close_window(struct recorder *recorder)
{
	return window_close(recorder, false);
}
