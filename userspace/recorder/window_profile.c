/*
 * Turns a closed window's ledger into a profile. In a trace, the call tree has each thread's time
 * from its first event on, and the ledger only what came before, most of which is <untraced>.
 */
#include "recorder/internal.h"

#include "profile/losses.h"
#include "stacks/profile_export.h"

/* In a trace, less untraced CPU time than this in a thread is start-up, and too few samples. */
#define UNTRACED_STACKS_MIN_NS (100 * NS_PER_MS)

/* One that is in the profile. */
struct window_thread {
	uint64_t key; /* its id */
	const struct followed_thread *source;
	struct trace_coverage coverage;
	uint32_t profile_index;
};

struct window {
	struct recorder *recorder;
	struct table threads;
	uint64_t sampled_overhead_ns; /* inside the function probes */
	struct profile *profile;
	struct catalog_export *export;
	bool has_untraced_stacks;
	bool infers_gc;
	uint32_t drawn_states[ACCOUNT_CNT]; /* a bit for each that a drawn wait had */
};

/* Whatever the probes counted in its process, they missed this collection. */
static void note_inferred_gc(struct window *window, const struct window_thread *thread)
{
	struct process *process =
		table_at(&window->profile->processes,
			 profile_thread(window->profile, thread->profile_index)->key.process);

	window->infers_gc = true;
	if (process->gc_source == GC_SOURCE_PROBES)
		process->gc_source = GC_SOURCE_PROBES_LATE;
}

/* In a trace: from before a thread's first event, which in a long loop or C call may never come. */
static bool is_untraced_cpu(const struct window *window, const struct ledger_row *row,
			    const struct window_thread *thread)
{
	return window->recorder->tracer &&
	       (row->key.kind <= TIME_GC_INFERRED || row->key.kind == TIME_WAKING) &&
	       *thread->source->process->python && !thread->coverage.has_sampled_times;
}

static struct sample sample_of(const struct window_thread *thread, const struct ledger_row *row,
			       const struct exported_stack *stack)
{
	return (struct sample){
		.key = { thread->profile_index, stack->node, export_state(stack, row->key.kind),
			 export_gc_generation(stack, &row->key), row->account },
		.time_ns = row->time_ns,
		.weight_ns = row->weight_ns,
		.sample_cnt = row->event_cnt,
	};
}

static void add_untraced_cpu(struct window *window, const struct window_thread *thread,
			     const struct ledger_row *row)
{
	struct profile *profile = window->profile;
	const struct thread_counts *counts = sampler_counts(window->recorder->sampler, thread->key);
	bool has_stacks = counts->tally.counted_ns[TIME_CPU] >= UNTRACED_STACKS_MIN_NS &&
			  row->key.kind != TIME_WAKING;
	struct sample sample = {
		.key = { thread->profile_index,
			 profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNTRACED), STATE_CPU,
			 .account = has_stacks ? row->account : ACCOUNT_NONE },
		.time_ns = row->time_ns,
		.weight_ns = has_stacks ? row->weight_ns : 0,
	};
	struct exported_stack stack;

	if (has_stacks && catalog_export_stack(window->export, row->key.stack_id, &stack) &&
	    !stack.loss) {
		if (stack.is_overhead) {
			sample.key.node =
				profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_OVERHEAD);
		} else {
			stack.node =
				profile_add_stack_under(profile, FRAME_NAME_UNTRACED, stack.node);
			sample = sample_of(thread, row, &stack);
		}
		window->has_untraced_stacks |= !stack.is_overhead;
	}
	if (sample.time_ns || sample.weight_ns)
		profile_add_sample(profile, &sample);
}

/*
 * From before a traced thread's first event. The wait that it was found in belongs to an open call.
 * Start-up's, and those of calls that came and went uncounted, would only skew the averages.
 */
static bool is_untraced_wait(const struct window *window, const struct window_thread *thread,
			     const struct ledger_row *row, const struct exported_stack *stack)
{
	if (!thread->coverage.was_traced)
		return false;
	return stack->is_before_interpreter ||
	       (thread->source->slot->clock.traced_from_ns &&
		row->key.stack_id !=
			blocked_threads_first_stack_id(window->recorder->store, thread->source));
}

/* `sample` is the row's among the threads' own, and `tasks` may be NULL. */
static void add_task_sample(struct window *window, const struct ledger_row *row,
			    const struct task_stack *tasks, struct sample sample, bool is_known)
{
	struct profile *profile = window->profile;

	if (tasks) {
		struct exported_stack stack =
			task_stack_export(tasks, stacks_catalog(window->recorder->store),
					  window->export, profile, sample.key.node);

		sample.key.node = stack.node;
		if (task_stack_is_in_step(tasks))
			sample.longest_step_ns = row->longest_step_ns;
		if (stack.loss && row->key.kind != TIME_RUNQUEUE)
			profile_add_loss(profile, stack.loss, row->event_cnt);
	}
	if (is_known)
		sample.key.node = export_wake_up(window->recorder->store, profile, row->key.kind,
						 sample.key.node);
	profile_add_task_sample(profile, &sample);
}

static void add_awaiting(struct window *window, const struct window_thread *thread,
			 const struct ledger_row *row)
{
	const struct task_stack *tasks;
	struct exported_stack stack;

	export_stack(window->recorder->store, window->export, window->profile,
		     thread->source->process, &row->key, &stack, &tasks);

	struct sample sample = { .key = { thread->profile_index, ROOT_NODE, STATE_AWAITING,
					  .labels = stack.labels },
				 .time_ns = row->time_ns,
				 .sample_cnt = row->event_cnt };

	if (!tasks) {
		sample.key.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_UNKNOWN);
		profile_add_loss(window->profile, LOST_TASK_CHANGED, row->event_cnt);
	}
	add_task_sample(window, row, tasks, sample, false);
}

static void add_row(struct window *window, const struct window_thread *thread,
		    const struct ledger_row *row)
{
	const struct counter_key *key = &row->key;
	const struct task_stack *tasks;
	struct exported_stack stack;
	bool is_known = export_stack(window->recorder->store, window->export, window->profile,
				     thread->source->process, key, &stack, &tasks);

	if (is_untraced_wait(window, thread, row, &stack)) {
		stack.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_UNTRACED);
		stack.loss = NULL;
	}
	if (stack.is_overhead)
		stack.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_OVERHEAD);
	/* How often a thread is preempted says nothing of how much was lost. */
	if (stack.loss && key->kind != TIME_RUNQUEUE)
		profile_add_loss(window->profile, stack.loss, row->event_cnt);
	if (key->kind == TIME_GC_INFERRED)
		note_inferred_gc(window, thread);
	if (key->kind >= TIME_EPOLL && row->weight_ns && stack.wait_purpose != PURPOSE_UNKNOWN)
		window->drawn_states[row->account] |= 1U << state_of(key->kind, stack.wait_purpose);

	struct sample sample = sample_of(thread, row, &stack);

	sample.key.labels = sample_labels_in_state(stack.labels, sample.key.state);
	if (state_counts_waits(sample.key.state) && !window->recorder->tracer) {
		sample.wait_cnt = row->wait_cnt;
		sample.longest_wait_ns = row->longest_wait_ns;
		sample.carried_ns = sample.key.labels.holder == ROOT_NODE ? 0 : row->carried_ns;
	}
	if (window->recorder->env->samples_tasks)
		add_task_sample(window, row, tasks, sample, is_known);
	if (is_known)
		sample.key.node = export_wake_up(window->recorder->store, window->profile,
						 key->kind, stack.node);
	profile_add_sample(window->profile, &sample);
}

/* Only a stream knows which part of a thread's time fell outside the pauses. */
static bool counts_untraced_time(const struct recorder *recorder, struct trace_coverage coverage)
{
	return !recorder->trace_options.starts_paused && !coverage.was_paused;
}

static void add_probe_overhead(struct window *window, const struct window_thread *thread,
			       const struct ledger_row *row)
{
	struct exported_stack overhead = { profile_add_named_node(window->profile, ROOT_NODE,
								  FRAME_NAME_OVERHEAD) };
	struct sample sample = sample_of(thread, row, &overhead);

	window->sampled_overhead_ns += row->weight_ns;
	sample.sample_cnt = 0;
	profile_add_sample(window->profile, &sample);
}

static void take_row(void *context, const struct ledger_row *row)
{
	struct window *window = context;
	const struct window_thread *thread = table_find(&window->threads, &row->key.thread_id);

	if (!thread || !counts_untraced_time(window->recorder, thread->coverage))
		return;
	if (row->key.kind == TIME_AWAITING)
		add_awaiting(window, thread, row);
	else if (row->key.stack_id == OVERHEAD_STACK_ID)
		add_probe_overhead(window, thread, row);
	else if (is_untraced_cpu(window, row, thread))
		add_untraced_cpu(window, thread, row);
	else
		add_row(window, thread, row);
}

static void take_events(struct thread_counts *source, struct thread *thread)
{
	thread->switch_cnt += source->events.switch_cnt;
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		gc_pauses_add(&thread->gc_pauses[generation],
			      &source->events.gc_pauses[generation]);
	source->events = (struct thread_events){ 0 };
}

static bool has_any_time(const struct recorder *recorder, const struct followed_thread *thread,
			 struct trace_coverage coverage)
{
	uint64_t outside_since_ns = thread->process->outside_since_ns;

	if (outside_since_ns && outside_since_ns <= recorder->env->window_start_ns)
		return false;
	if (recorder->tracer && tracer_has_calls(recorder->tracer, thread))
		return true;
	if (!counts_untraced_time(recorder, coverage))
		return false;
	for (int kind = 0; kind < TIME_KIND_SLOTS; kind++) {
		if (sampler_counts(recorder->sampler, thread->id)->tally.counted_ns[kind])
			return true;
	}
	return false;
}

static void add_thread(struct window *window, const struct followed_thread *source)
{
	struct recorder *recorder = window->recorder;
	struct profile *profile = window->profile;
	struct window_thread thread = { source->id, source };

	if (recorder->tracer)
		thread.coverage = tracer_coverage(recorder->tracer, source->process);
	/* One that began after the cut belongs to the next window. */
	if (source->is_retired || !has_any_time(recorder, source, thread.coverage))
		return;
	thread.profile_index = export_thread(source, profile);
	*(struct window_thread *)table_upsert(&window->threads, &thread.key) = thread;
	if (recorder->tracer)
		tracer_export_thread(recorder->tracer, source, profile, thread.profile_index);
	struct thread *row = table_at(&profile->threads, thread.profile_index);

	window->infers_gc |=
		profile_process(profile, row->key.process)->gc_source == GC_SOURCE_MEMORY;
	take_events(sampler_counts(recorder->sampler, source->id), row);
}

/* Only samples divide a measured total among several states. */
static void mark_shared_accounts(struct window *window)
{
	for (int account = 0; account < ACCOUNT_CNT; account++) {
		uint32_t states = window->drawn_states[account];

		for (int state = 0; states & (states - 1) && state < STATE_CNT; state++) {
			if (states >> state & 1)
				export_mark_estimated(window->profile, state, state);
		}
	}
}

static void add_caveats(struct window *window)
{
	static const char *const causes[KERNEL_LOSS_CNT] = {
		[LOSS_COUNTERS_FULL] = LOST_COUNTERS_FULL,
		[LOSS_THREADS_FULL] = LOST_THREADS_FULL,
		[LOSS_TREE_FULL] = LOST_TREE_FULL,
		[LOSS_TOO_DEEP] = LOST_CALLS_TOO_DEEP,
		[LOSS_EVENTS_UNREAD] = LOST_EVENTS_UNREAD,
		[LOSS_ENTRIES_MISSED] = LOST_ENTRIES_MISSED,
		[LOSS_STATE_UNKNOWN] = LOST_STATE_UNKNOWN,
		[LOSS_TIMELINE_FULL] = LOST_TIMELINE_FULL,
		[LOSS_EPISODES] = LOST_EPISODES,
		[LOSS_REQUEST_MARKS] = LOST_REQUEST_MARKS,
		[LOSS_ALLOCATIONS] = LOST_ALLOCATIONS,
	};
	struct recorder *recorder = window->recorder;
	struct profile *profile = window->profile;

	for (int loss = 0; loss < KERNEL_LOSS_CNT; loss++) {
		uint64_t lost_cnt = read_once(recorder->env->shared.control->lost[loss]);

		if (loss == LOSS_STATE_UNKNOWN && lost_cnt > recorder->counted_losses[loss])
			profile_add_remark(profile, &profile->notes,
					   "A thread ran Python code with a thread state that "
					   "another thread had made, so its frames are missing or "
					   "under that thread. uWSGI does this before CPython "
					   "3.10, unless it has --single-interpreter.");
		profile_add_loss(profile, causes[loss], lost_cnt - recorder->counted_losses[loss]);
		recorder->counted_losses[loss] = lost_cnt;
	}
	profile_add_loss(profile, LOST_PROCESSES_PUT_OFF,
			 discovery_take_missed_cnt(recorder->tracker));
	if (recorder->env->samples_tasks) {
		profile->has_tasks = true;
		profile_add_remark(profile, &profile->estimated, state_names[STATE_AWAITING].key);
		profile_add_remark(profile, &profile->estimated, "longest_step");
	}
	if (window->infers_gc)
		export_mark_estimated(profile, STATE_CPU, STATE_GC);
	mark_shared_accounts(window);
	if (recorder->env->shared.control->lacks_run_delay) {
		export_mark_estimated(profile, STATE_RUNQUEUE, STATE_RUNQUEUE);
		notes_add(recorder->env->notes,
			  "This kernel lacks CONFIG_SCHED_INFO, so the delay between "
			  "a wake-up and running counts as part of the wait.");
	}
	export_notes(recorder->store, profile);
}

static void add_trace(struct window *window)
{
	struct recorder *recorder = window->recorder;
	struct profile *profile = window->profile;

	call_export(recorder->tracer, profile, window->export, window->sampled_overhead_ns);
	if (window->has_untraced_stacks)
		profile_add_remark(
			profile, &profile->notes,
			"A thread is traced from its first call or return on. Its CPU time "
			"before that is under <untraced>, with stacks from samples.");
	gaps_add_to_profile(recorder->tracer, profile);
}

struct profile *window_build_profile(struct recorder *recorder)
{
	struct profile *profile = export_new_profile(recorder->store);
	struct window window = { recorder, TABLE_OF(struct window_thread), .profile = profile,
				 .export = export_new(recorder->store, profile) };

	profile->kind = recorder->tracer ? PROFILE_TRACED : PROFILE_SAMPLED;
	profile->start_unix_ns = recorder->env->window_start_unix_ns;
	profile->duration_ns = recorder->env->last_cut_ns - recorder->env->window_start_ns;
	table_for_each(struct thread_by_id, entry, &recorder->table->threads)
		add_thread(&window, entry->thread);
	ledger_visit_rows(sampler_ledger(recorder->sampler), take_row, &window);
	if (recorder->tracer)
		add_trace(&window);
	requests_export(recorder->requests, profile);
	marked_processes_export(recorder->marked, profile);
	allocations_export(recorder->allocations, profile, window.export);
	resident_watch_export(recorder->resident, profile);
	triggers_export_suppressed(recorder->triggers, profile);
	programs_export(recorder->tracker, profile);
	add_caveats(&window);
	catalog_export_free(window.export);
	table_clear(&window.threads);
	if (recorder->options.flight.makes_timeline)
		timeline_fill_window(recorder->timeline, profile);
	export_hide_marks(profile);
	return profile;
}
