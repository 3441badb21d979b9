/*
 * Passes on what BPF has seen. A look reads the slots and the ring buffer, and gives each part of
 * the recording its turn. Processes are retired last, so that every part sees their last state.
 */
#include "recorder/internal.h"

static void take_code(struct recorder *recorder, const struct code_record *record, size_t size)
{
	struct py_code *code = stacks_take_code(recorder->store, record, size);

	if (!code)
		return;
	if (recorder->tracer)
		probe_feed_check_code(recorder->tracer, code);
	if (code->name && !(record->flags & CODE_LINES_UNSENT))
		return;
	processes_open(recorder->tracker, record->image_id);
	stacks_complete_code(recorder->store, record, code);
}

void recorder_take_record(void *context, const void *record, size_t size)
{
	struct recorder *recorder = context;
	__u32 type = *(const __u32 *)record;

	if (type == RECORD_CODE)
		take_code(recorder, record, size);
	else if (type == RECORD_CANDIDATE)
		discovery_offer(recorder->tracker, record);
	else if (type == RECORD_NATIVE)
		stacks_take_native(recorder->store, record);
	else if (type == RECORD_LABELS)
		stacks_take_labels(recorder->store, record);
	else if (type == RECORD_REQUEST)
		requests_take_mark(recorder->requests, record);
	else if (type == RECORD_ALLOCATION)
		allocations_take(recorder->allocations, record);
	else if (type == RECORD_EPISODE)
		triggers_take_episode(recorder->triggers, record);
	else
		stacks_take_stack(recorder->store, record);
}

bool recorder_adopt(struct recorder *recorder, pid_t pid, struct interpreter *interpreter,
		    bool awaits_exec, struct followed_process **out, struct failure *failure)
{
	bool adopted =
		processes_adopt(recorder->tracker, pid, interpreter, awaits_exec, out, failure);

	stacks_follow_processes(recorder->store);
	blocked_threads_adopt(recorder->store, *out);
	return adopted;
}

void recorder_adopt_discovered(struct recorder *recorder)
{
	for (struct interpreter *python; (python = discovery_next_python(recorder->tracker));) {
		struct followed_process *process;
		struct failure failure;
		bool adopted =
			recorder_adopt(recorder, python->pid, python, false, &process, &failure);

		discovery_report_adoption(recorder->tracker, process, adopted ? NULL : &failure);
	}
}

void recorder_tick(struct recorder *recorder)
{
	processes_tick(recorder->tracker, stacks_catalog(recorder->store)->functions.count);
}

static void retire(struct recorder *recorder, struct followed_process *process)
{
	process_keep_last_name(process);
	resident_watch_note_exit(recorder->resident, process);
	if (recorder->tracer)
		tracer_note_exit(recorder->tracer, process);
	if (recorder->triggers)
		triggers_note_exit(recorder->triggers, process);
	stacks_note_exit(recorder->store, process);
	process_retire(recorder->tracker, process);
}

void recorder_look(struct recorder *recorder)
{
	struct recording_env *env = recorder->env;

	env->last_look_ns = monotonic_ns();

	bool ticks = env->last_look_ns >= env->next_tick_ns;

	/* Cleared first, so that whatever happens from here on asks again. */
	env->is_hurried = probe_acknowledge_wake(env->probe) == WAKE_AT_ONCE ||
			  env->next_hurry_ns != NEVER_NS;
	env->next_hurry_ns = NEVER_NS;
	if (ticks)
		env->next_tick_ns = env->last_look_ns + TICK_NS;
	env->next_look_ns = env->next_tick_ns;
	processes_update(recorder->tracker);
	stacks_follow_processes(recorder->store);
	stacks_look(recorder->store);
	probe_read_records(env->probe);
	discovery_look(recorder->tracker);
	recorder_adopt_discovered(recorder);
	if (recorder->tracer)
		tracer_look(recorder->tracer, ticks);
	blocked_threads_poll(recorder->store);
	history_drain(recorder->timeline);
	tasks_sample(recorder->sampler, false);
	marked_processes_look(recorder->marked, false);
	requests_look(recorder->requests);
	if (ticks) {
		recorder_tick(recorder);
		health_check(recorder->tracker, false);
	}
	threads_read_names(recorder->tracker, false);
	processes_learn_settings(recorder->tracker, false);
	for_each_live_process(process, recorder->table) {
		if (process->ending)
			retire(recorder, process);
	}
}
