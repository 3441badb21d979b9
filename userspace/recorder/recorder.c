#include "recorder/tracer.h"

#include "recorder/alarms.h"
#include "recorder/history.h"
#include "recorder/native.h"
#include "recorder/task_stacks.h"
#include "target/proc.h"
#include "util/duration.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

/* However often BPF asks, which a storm of new threads does. */
#define LOOK_MIN_INTERVAL_NS (2 * NS_PER_MS)
#define LONG_RUN_LOOK_INTERVAL_NS (100 * NS_PER_MS)
#define ALIKE_NOTES_MAX 32

/* Whether they differ only in their numbers, as notes about many processes do. */
static bool are_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "0123456789");
		b += strspn(b, "0123456789");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* A storm of one kind must neither fill the memory nor crowd out another. Returns if it is new. */
static bool keep_note(struct string_pool *notes, const char *text)
{
	uint32_t known_cnt = notes->entries.count, alike_cnt = 0;

	for (uint32_t i = 1; i < known_cnt; i++)
		alike_cnt += are_alike(string_pool_at(notes, i), text);
	if (alike_cnt >= ALIKE_NOTES_MAX || known_cnt >= ALIKE_NOTES_MAX * ALIKE_NOTES_MAX)
		text = "There were more notes like these, which are left out.";
	return string_pool_intern(notes, text) == known_cnt;
}

void recorder_note(struct recorder *recorder, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	if (keep_note(&recorder->notes, text) && recorder->on_note)
		recorder->on_note(text);
}

void recorder_note_in_window(struct recorder *recorder, bool is_news, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!keep_note(&recorder->window_notes, text) && !recorder->options.runs_for_long)
		return;
	if (is_news && recorder->on_note)
		recorder->on_note(text);
}

void recorder_watch_notes(struct recorder *recorder, void (*on_note)(const char *note))
{
	recorder->on_note = on_note;
}

static void take_code(struct recorder *recorder, const struct code_record *record, size_t size)
{
	struct py_code *code = catalog_function(&recorder->catalog, record->function_id);

	if (record->flags & CODE_MORE_LINES) {
		py_code_add_lines(code, record);
		return;
	}
	if (!code->name)
		py_code_decode(code, record, size);
	if (recorder->tracer)
		probe_feed_check_code(recorder, code);
	if (code->name && !code->lines.cut)
		return;
	/* BPF could not read it all. A forked child may still be a stranger here: then it retries.
	 */
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		const struct interpreter *interpreter =
			process_interpreter(recorder->process_in_slot[i]);

		if (interpreter && interpreter->runtime.image_id == record->image_id)
			walker_read_code(recorder->walk, &interpreter->memory.reader,
					 &interpreter->runtime, record->code_addr,
					 record->function_id, code);
	}
}

static void keep_stack(struct recorder *recorder, const struct stack_record *record)
{
	if (record->type == RECORD_TASKS)
		task_stacks_add(&recorder->task_stacks, record, recorder->catalog.generation);
	else
		catalog_add_stack(&recorder->catalog, record);
}

static void take_record(void *context, const void *record, size_t size)
{
	struct recorder *recorder = context;

	if (*(const __u32 *)record == RECORD_CODE)
		take_code(recorder, record, size);
	else if (*(const __u32 *)record == RECORD_CANDIDATE)
		discovery_offer(recorder, record);
	else if (*(const __u32 *)record == RECORD_NATIVE)
		native_take_record(recorder, record);
	else if (*(const __u32 *)record == RECORD_EPISODE)
		alarms_take_episode(recorder->alarms, record);
	else
		keep_stack(recorder, record);
}

uint64_t recorder_keep_walked_stack(struct recorder *recorder)
{
	catalog_name_walked_functions(&recorder->catalog, recorder->walk);
	keep_stack(recorder, &recorder->walk->stack);
	return recorder->walk->stack.stack_id;
}

struct recorder *recorder_new(const struct recorder_options *options, struct failure *failure)
{
	if (!proc_check_mount(failure))
		return NULL;

	struct recorder *recorder = alloc_zeroed(1, sizeof(*recorder));
	struct probe_options probe_options = {
		.follows_tasks = options->follows_tasks && !options->trace,
		.discovers = options->scope,
		.native_parts = options->has_native_frames * NATIVE_USER |
				options->has_kernel_frames * NATIVE_KERNEL,
		.sample_hz = options->sample_hz,
		.counter_capacity = options->max_stacks,
		.slot_capacity = options->max_threads,
		.on_record = take_record,
		.context = recorder,
	};

	history_choose_options(&options->flight, &probe_options);
	if (options->trace) {
		probe_options.purpose =
			options->trace->uses_hook ? PROBE_TRACES_BY_HOOK : PROBE_TRACES_BY_USDT;
		probe_options.node_capacity = options->trace->max_nodes;
		probe_options.timeline_capacity = options->trace->max_segments;
		/* Before the slow load, over which its clock's rate is measured. */
		recorder->tracer = tracer_new(options);
	}
	recorder->options = *options;
	recorder->probe = probe_open(&probe_options, failure);
	if (!recorder->probe) {
		tracer_free(recorder);
		free(recorder);
		return NULL;
	}
	recorder->shared = probe_shared(recorder->probe);
	recorder->python_probes = python_probes_new(recorder->probe);
	recorder->walk = walker_new();
	recorder->glance = alloc_zeroed(1, sizeof(*recorder->glance));
	recorder->process_in_slot = alloc_zeroed(options->max_threads, sizeof(void *));
	recorder->thread_in_slot = alloc_zeroed(options->max_threads, sizeof(void *));
	recorder->threads = TABLE_OF(struct thread_by_id);
	py_binary_cache_init(&recorder->binaries);
	catalog_init(&recorder->catalog);
	recorder->task_stacks = TABLE_OF(struct task_stack);
	import_roots_init(&recorder->roots);
	ledger_init(&recorder->ledger);
	string_pool_init(&recorder->notes);
	string_pool_init(&recorder->window_notes);
	recorder->discovery.candidates = TABLE_OF(struct candidate);
	recorder->discovery.member_cgroups = SET_OF(uint64_t);
	programs_init(recorder);
	recorder->native = native_new(recorder);
	recorder->alarms = alarms_new(recorder);
	if (!recorder->tracer || tracer_start(recorder, failure))
		return recorder;
	recorder_free(recorder);
	return NULL;
}

struct profile *recorder_finish(struct recorder *recorder)
{
	struct profile *profile =
		recorder->tracer ? tracer_finish(recorder) : recorder_close_window(recorder);

	probe_detach(recorder->probe);
	return profile;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	probe_detach(recorder->probe);
	tracer_free(recorder);
	table_for_each(struct thread_by_id, entry, &recorder->threads)
		thread_free(entry->thread);
	vec_for_each(process, &recorder->processes)
		process_free(recorder, *process);
	python_probes_free(recorder->python_probes);
	probe_close(recorder->probe);
	table_clear(&recorder->threads);
	free(recorder->processes.items);
	free(recorder->process_in_slot);
	free(recorder->thread_in_slot);
	walker_free(recorder->walk);
	py_binary_cache_free(&recorder->binaries);
	catalog_free(&recorder->catalog);
	task_stacks_free(&recorder->task_stacks);
	free(recorder->glance);
	free(recorder->task_sampler.drawn.items);
	import_roots_free(&recorder->roots);
	ledger_clear(&recorder->ledger);
	free(recorder->drained_history.items);
	string_pool_free(&recorder->notes);
	string_pool_free(&recorder->window_notes);
	table_clear(&recorder->discovery.candidates);
	table_clear(&recorder->discovery.member_cgroups);
	programs_free(recorder);
	health_free(recorder);
	alarms_free(recorder->alarms);
	native_free(recorder->native);
	free(recorder);
}

void recorder_look(struct recorder *recorder)
{
	recorder->last_look_ns = monotonic_ns();

	bool ticks = recorder->last_look_ns >= recorder->next_tick_ns;

	/* Cleared first, so that whatever happens from here on asks again. */
	probe_acknowledge_wake(recorder->probe);
	if (ticks)
		recorder->next_tick_ns = recorder->last_look_ns + TICK_NS;
	recorder->next_look_ns = recorder->next_tick_ns;
	processes_update(recorder);
	threads_update(recorder);
	if (recorder->native)
		native_look(recorder);
	probe_read_records(recorder->probe);
	discovery_look(recorder);
	if (recorder->tracer)
		tracer_look(recorder, ticks);
	blocked_threads_poll(recorder);
	history_drain(recorder);
	tasks_sample(recorder, false);
	if (ticks) {
		processes_tick(recorder);
		health_check(recorder, false);
	}
	threads_read_names(recorder, false);
	processes_learn_settings(recorder, false);
	processes_retire_ended(recorder);
}

/* Returns whether one of the descriptors became readable before the time. */
static bool wait_until(struct pollfd *fds, size_t fd_cnt, uint64_t until_ns)
{
	uint64_t left_ns = excess_u64(until_ns, monotonic_ns());
	struct timespec timeout = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };

	return ppoll(fds, fd_cnt, &timeout, NULL) > 0;
}

/* A scope may get new processes at any time. */
static bool has_nothing_to_follow(const struct recorder *recorder)
{
	return !recorder->live_process_cnt && !recorder->options.scope;
}

static uint64_t earliest_look_ns(const struct recorder *recorder)
{
	bool is_hurried = !recorder->options.runs_for_long ||
			  recorder->shared.control->polls_waits || discovery_is_hurried(recorder);
	uint64_t at_ns = recorder->last_look_ns +
			 (is_hurried ? LOOK_MIN_INTERVAL_NS : LONG_RUN_LOOK_INTERVAL_NS);

	if (recorder_samples_tasks(recorder))
		at_ns = min_u64(at_ns, max_u64(recorder->task_sampler.next_ns,
					       recorder->last_look_ns + LOOK_MIN_INTERVAL_NS));
	return at_ns;
}

enum recorder_event recorder_run(struct recorder *recorder, uint64_t deadline_ns, int fd)
{
	const struct hook_server *server = recorder->tracer ? recorder->tracer->server : NULL;
	struct pollfd fds[] = { { fd, POLLIN, 0 },
				{ probe_wake_fd(recorder->probe), POLLIN, 0 },
				{ server ? hook_server_news_fd(server) : -1, POLLIN, 0 } };

	for (;;) {
		/* A last child may have taken a slot behind the look that saw its parent end. */
		if (has_nothing_to_follow(recorder))
			recorder_look(recorder);
		if (recorder->alarms && alarms_check(recorder))
			return RECORDER_INCIDENT;
		if (has_nothing_to_follow(recorder))
			return RECORDER_TARGETS_ENDED;
		if (recorder->tracer && recorder->tracer->must_stop)
			return RECORDER_MUST_STOP;
		if (monotonic_ns() >= deadline_ns)
			return RECORDER_DEADLINE;

		uint64_t until_ns = min_u64(deadline_ns, alarms_due_ns(recorder->alarms));
		bool is_woken =
			wait_until(fds, ARRAY_LEN(fds), min_u64(recorder->next_look_ns, until_ns));
		uint64_t look_ns = min_u64(
			max_u64(earliest_look_ns(recorder), is_woken ? 0 : recorder->next_look_ns),
			deadline_ns);

		if (wait_until(fds, 1, min_u64(look_ns, until_ns)))
			return RECORDER_FD_READABLE;
		/* The triggers need a glance at the slots more often than a look is due. */
		if (monotonic_ns() < look_ns)
			continue;
		recorder_look(recorder);
		if (recorder->tracer)
			tracer_serve_requests(recorder);
		if (recorder->needs_cut || probe_counters_are_filling(recorder->probe))
			cut_counters(recorder);
	}
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	struct recorder_progress progress = {
		.elapsed_ns = monotonic_ns() - recorder->start_ns,
		.sample_cnt = recorder->ended_sample_cnt,
		.live_process_cnt = recorder->live_process_cnt,
		.live_thread_cnt = recorder->live_thread_cnt,
		.saw_python = recorder->saw_python,
	};

	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++)
		progress.sample_cnt += read_once(recorder->shared.threads[i].sample_cnt);
	if (recorder->tracer)
		tracer_report_progress(recorder, &progress);
	return progress;
}

/* Keeps only what the next window can still count, and what the history still has. */
static void forget_ended(struct recorder *recorder)
{
	struct table kept_threads = TABLE_OF(struct thread_by_id);
	struct table needed_ids = SET_OF(uint64_t);
	uint64_t history_start_ns = history_limit_ended_threads(recorder);
	size_t kept_cnt = 0;

	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		entry->thread->is_retired = entry->thread->fully_counted;
		if (entry->thread->is_retired &&
		    entry->thread->slot->clock.since_ns <= history_start_ns &&
		    !alarms_await(recorder->alarms, entry->thread->process)) {
			thread_free(entry->thread);
			continue;
		}
		*(struct thread_by_id *)table_upsert(&kept_threads, &entry->key) = *entry;
		table_intern(&needed_ids, &entry->thread->process->id);
	}
	table_clear(&recorder->threads);
	recorder->threads = kept_threads;
	vec_for_each(process, &recorder->processes) {
		if ((*process)->slot || table_find(&needed_ids, &(*process)->id))
			recorder->processes.items[kept_cnt++] = *process;
		else
			process_free(recorder, *process);
	}
	recorder->processes.count = kept_cnt;
	table_clear(&needed_ids);
}

struct profile *recorder_close_window(struct recorder *recorder)
{
	tasks_sample(recorder, true);
	cut_counters(recorder);
	if (recorder->tracer)
		tracer_collect(recorder);
	threads_read_names(recorder, true);
	processes_tick(recorder);
	processes_learn_settings(recorder, true);
	discovery_count_gone(recorder);
	health_check(recorder, true);

	struct profile *profile = window_build_profile(recorder);

	programs_end_window(recorder);
	if (recorder->options.runs_for_long || recorder->alarms) {
		stacks_evict_unused(recorder);
		string_pool_free(&recorder->window_notes);
		string_pool_init(&recorder->window_notes);
	}
	history_end_window(recorder);
	forget_ended(recorder);
	ledger_clear(&recorder->ledger);
	if (recorder->tracer)
		call_ledger_clear(&recorder->tracer->ledger);
	recorder->window_start_unix_ns += recorder->last_cut_ns - recorder->window_start_ns;
	recorder->window_start_ns = recorder->last_cut_ns;
	return profile;
}
