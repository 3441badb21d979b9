#include "recorder/native.h"
#include "recorder/tracer.h"

#include "profile/losses.h"
#include "recorder/export.h"
#include "recorder/recall.h"

/* In a trace, less untraced CPU time than this in a thread is start-up, and too few samples. */
#define UNTRACED_STACKS_MIN_NS (100 * NS_PER_MS)

struct window {
	struct recorder *recorder;
	struct profile *profile;
	struct catalog_export *export;
	bool has_untraced_stacks;
	bool infers_gc;
	bool sampled_polls[POLL_PURPOSE_UNKNOWN + 1];
};

/* Whatever the probes counted in its process, they missed this collection. */
static void note_inferred_gc(struct window *window, const struct followed_thread *thread)
{
	struct process *process =
		table_at(&window->profile->processes,
			 profile_thread(window->profile, thread->profile_index)->key.process);

	window->infers_gc = true;
	if (process->gc_source == GC_SOURCE_PROBES)
		process->gc_source = GC_SOURCE_PROBES_LATE;
}

static struct followed_thread *thread_of(const struct window *window, const struct ledger_row *row)
{
	const struct thread_by_id *entry =
		table_find(&window->recorder->threads, &row->key.thread_id);

	return entry && entry->thread->in_profile ? entry->thread : NULL;
}

/* In a trace: from before a thread's first event, which in a long loop or C call may never come. */
static bool is_untraced_cpu(const struct window *window, const struct ledger_row *row,
			    const struct followed_process *process)
{
	return window->recorder->tracer &&
	       (row->key.kind <= TIME_GC_INFERRED || row->key.kind == TIME_WAKING) &&
	       *process->python && !process->has_sampled_times;
}

static struct sample sample_of(const struct followed_thread *thread, const struct ledger_row *row,
			       uint32_t node, enum poll_purpose poll_purpose)
{
	return (struct sample){
		.key = { thread->profile_index, node, state_of(row->key.kind, poll_purpose),
			 row->key.gc_generation, row->account },
		.time_ns = row->time_ns,
		.weight_ns = row->weight_ns,
		.sample_cnt = row->event_cnt,
	};
}

static void add_untraced_cpu(struct window *window, const struct followed_thread *thread,
			     const struct ledger_row *row)
{
	struct profile *profile = window->profile;
	bool has_stacks = thread->tally.counted_ns[TIME_CPU] >= UNTRACED_STACKS_MIN_NS &&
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
		if (stack.is_overhead)
			sample.key.node =
				profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_OVERHEAD);
		else
			sample = sample_of(
				thread, row,
				profile_add_stack_under(profile, FRAME_NAME_UNTRACED, stack.node),
				stack.poll_purpose);
		window->has_untraced_stacks |= !stack.is_overhead;
	}
	if (sample.time_ns || sample.weight_ns)
		profile_add_sample(profile, &sample);
}

/*
 * From before a traced thread's first event. The wait that it was found in belongs to an open call.
 * Start-up's, and those of calls that came and went uncounted, would only skew the averages.
 */
static bool is_untraced_wait(const struct window *window, const struct followed_thread *thread,
			     const struct ledger_row *row, const struct exported_stack *stack)
{
	if (!window->recorder->tracer || !thread->process->was_traced)
		return false;
	return stack->is_before_interpreter ||
	       (thread->slot->clock.traced_from_ns && row->key.stack_id != thread->first_stack_id);
}

/* `sample` is the row's among the threads' own, and `tasks` may be NULL. */
static void add_task_sample(struct window *window, const struct ledger_row *row,
			    const struct task_stack *tasks, struct sample sample, bool is_known)
{
	struct profile *profile = window->profile;

	if (tasks) {
		struct exported_stack stack =
			task_stack_export(tasks, &window->recorder->catalog, window->export,
					  profile, sample.key.node);

		sample.key.node = stack.node;
		if (task_stack_is_in_step(tasks))
			sample.longest_step_ns = row->longest_step_ns;
		if (stack.loss && row->key.kind != TIME_RUNQUEUE)
			profile_add_loss(profile, stack.loss, row->event_cnt);
	}
	if (is_known)
		sample.key.node =
			export_wake_up(window->recorder, profile, row->key.kind, sample.key.node);
	profile_add_task_sample(profile, &sample);
}

static void add_awaiting(struct window *window, const struct followed_thread *thread,
			 const struct ledger_row *row)
{
	const struct task_stack *tasks =
		table_find(&window->recorder->task_stacks, &row->key.stack_id);
	struct sample sample = { .key = { thread->profile_index, ROOT_NODE, STATE_AWAITING },
				 .time_ns = row->time_ns,
				 .sample_cnt = row->event_cnt };

	if (!tasks) {
		sample.key.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_UNKNOWN);
		profile_add_loss(window->profile, LOST_TASK_CHANGED, row->event_cnt);
	}
	add_task_sample(window, row, tasks, sample, false);
}

static void add_row(struct window *window, const struct followed_thread *thread,
		    const struct ledger_row *row)
{
	const struct counter_key *key = &row->key;
	const struct task_stack *tasks;
	struct exported_stack stack;
	bool is_known = export_stack(window->recorder, window->export, window->profile,
				     thread->process, key, &stack, &tasks);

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
	if (key->kind == TIME_POLL && row->weight_ns)
		window->sampled_polls[stack.poll_purpose] = true;

	struct sample sample = sample_of(thread, row, stack.node, stack.poll_purpose);

	if (recorder_samples_tasks(window->recorder))
		add_task_sample(window, row, tasks, sample, is_known);
	if (is_known)
		sample.key.node =
			export_wake_up(window->recorder, window->profile, key->kind, stack.node);
	profile_add_sample(window->profile, &sample);
}

/* Only a stream knows which part of a thread's time fell outside the pauses. */
static bool counts_untraced_time(const struct recorder *recorder,
				 const struct followed_process *process)
{
	return !recorder->tracer ||
	       !(recorder->tracer->options.starts_paused || process->was_paused);
}

static void add_probe_overhead(struct window *window, const struct followed_thread *thread,
			       const struct ledger_row *row)
{
	struct sample sample =
		sample_of(thread, row,
			  profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_OVERHEAD),
			  POLL_FOR_IO);

	window->recorder->sampled_overhead_ns += row->weight_ns;
	sample.sample_cnt = 0;
	profile_add_sample(window->profile, &sample);
}

static void take_row(void *context, const struct ledger_row *row)
{
	struct window *window = context;
	const struct followed_thread *thread = thread_of(window, row);

	if (!thread || !counts_untraced_time(window->recorder, thread->process))
		return;
	if (row->key.kind == TIME_AWAITING)
		add_awaiting(window, thread, row);
	else if (row->key.stack_id == OVERHEAD_STACK_ID)
		add_probe_overhead(window, thread, row);
	else if (is_untraced_cpu(window, row, thread->process))
		add_untraced_cpu(window, thread, row);
	else
		add_row(window, thread, row);
}

static void take_events(struct followed_thread *source, struct thread *thread)
{
	thread->switch_cnt += source->events.switch_cnt;
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		gc_pauses_add(&thread->gc_pauses[generation],
			      &source->events.gc_pauses[generation]);
	source->events = (struct thread_events){ 0 };
}

static void add_thread(struct window *window, struct followed_thread *source)
{
	source->profile_index = export_thread(window->recorder, source, window->profile);

	struct thread *thread = table_at(&window->profile->threads, source->profile_index);

	window->infers_gc |= profile_process(window->profile, thread->key.process)->gc_source ==
			     GC_SOURCE_MEMORY;
	take_events(source, thread);
}

static bool has_any_time(const struct recorder *recorder, const struct followed_thread *thread)
{
	uint64_t outside_since_ns = thread->process->outside_since_ns;

	if (outside_since_ns && outside_since_ns <= recorder->window_start_ns)
		return false;
	if (thread->calls.has_any || !counts_untraced_time(recorder, thread->process))
		return thread->calls.has_any;
	for (int kind = 0; kind < TIME_KIND_SLOTS; kind++) {
		if (thread->tally.counted_ns[kind])
			return true;
	}
	return false;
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
		[LOSS_TIMELINE_FULL] = LOST_TIMELINE_FULL,
		[LOSS_EPISODES] = LOST_EPISODES,
	};
	struct recorder *recorder = window->recorder;
	struct profile *profile = window->profile;

	for (int loss = 0; loss < KERNEL_LOSS_CNT; loss++) {
		uint64_t lost_cnt = read_once(recorder->shared.control->lost[loss]);

		profile_add_loss(profile, causes[loss], lost_cnt - recorder->counted_losses[loss]);
		recorder->counted_losses[loss] = lost_cnt;
	}
	profile_add_loss(profile, LOST_PROCESSES_PUT_OFF, recorder->discovery.missed_cnt);
	recorder->discovery.missed_cnt = 0;
	if (recorder_samples_tasks(recorder)) {
		profile->has_tasks = true;
		profile_add_remark(profile, &profile->estimated, state_names[STATE_AWAITING].key);
		profile_add_remark(profile, &profile->estimated, "longest_step");
	}
	if (window->infers_gc)
		export_mark_estimated(profile, STATE_CPU, STATE_GC);
	if (window->sampled_polls[POLL_FOR_IO] && window->sampled_polls[POLL_IN_EVENT_LOOP])
		export_mark_estimated(profile, STATE_IDLE, STATE_IO_WAIT);
	if (recorder->shared.control->lacks_run_delay) {
		export_mark_estimated(profile, STATE_RUNQUEUE, STATE_RUNQUEUE);
		recorder_note(recorder, "This kernel lacks CONFIG_SCHED_INFO, so the delay between "
					"a wake-up and running counts as part of the wait.");
	}
	export_notes(recorder, profile);
}

static void add_trace(struct window *window)
{
	struct recorder *recorder = window->recorder;
	struct profile *profile = window->profile;

	call_export(recorder, profile, window->export);
	profile->tracing.feed =
		profile_intern(profile, recorder->tracer->options.uses_hook ? "hook" : "usdt");
	if (window->has_untraced_stacks)
		profile_add_remark(
			profile, &profile->notes,
			"A thread is traced from its first call or return on. Its CPU time "
			"before that is under <untraced>, with stacks from samples.");
	gaps_add_to_profile(recorder, profile);
}

struct profile *window_build_profile(struct recorder *recorder)
{
	struct profile *profile = profile_new();
	struct window window = {
		recorder, profile, catalog_export_new(&recorder->catalog, &recorder->roots, profile)
	};

	profile->kind = recorder->tracer ? PROFILE_TRACED : PROFILE_SAMPLED;
	profile->sample_hz = recorder->options.sample_hz;
	profile->frame_sources = native_frame_sources(recorder);
	profile->window_cnt = 1;
	profile->start_unix_ns = recorder->window_start_unix_ns;
	profile->duration_ns = recorder->last_cut_ns - recorder->window_start_ns;
	recorder->sampled_overhead_ns = 0;
	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		/* One that began after the cut belongs to the next window. */
		entry->thread->in_profile =
			has_any_time(recorder, entry->thread) && !entry->thread->is_retired;
		if (entry->thread->in_profile)
			add_thread(&window, entry->thread);
	}
	ledger_visit_rows(&recorder->ledger, take_row, &window);
	if (recorder->tracer)
		add_trace(&window);
	programs_export(recorder, profile);
	add_caveats(&window);
	catalog_export_free(window.export);
	if (recorder->options.flight.makes_timeline)
		recall_window_timeline(recorder, profile);
	return profile;
}
