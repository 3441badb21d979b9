#include "recorder/native.h"
#include "recorder/tracer.h"

#include "profile/losses.h"
#include "recorder/export.h"
#include "recorder/lending.h"
#include "recorder/recall.h"

/* Of all CPU time. Less than this with no stack is not worth a note. */
#define UNSAMPLED_NOTE_PERCENT 5
/* Of all time. */
#define THINLY_SAMPLED_NOTE_PERCENT 10
/* In a trace, less untraced CPU time than this in a thread is start-up, and too few samples. */
#define UNTRACED_STACKS_MIN_NS (100 * NS_PER_MS)

enum extent {
	EXTENT_PIECE,
	EXTENT_WINDOW,
	EXTENT_WHOLE,
};

struct window {
	struct recorder *recorder;
	struct profile *profile;
	struct catalog_export *export;
	struct lending lending;
	bool is_whole; /* all the closed windows, in place of the open one */
	bool is_piece; /* so events and losses are left for the window */
	uint64_t cpu_ns;
	uint64_t unsampled_cpu_ns;
	uint64_t wall_ns;
	uint64_t thinly_sampled_ns;
	bool has_untraced_stacks;
	bool borrows_stacks;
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

static struct followed_thread *thread_of(const struct window *window,
					 const struct ledger_share *share)
{
	const struct thread_by_id *entry =
		table_find(&window->recorder->threads, &share->key.thread_id);

	return entry && entry->thread->in_profile ? entry->thread : NULL;
}

/* In a trace: from before a thread's first event, which in a long loop or C call may never come. */
static bool is_untraced_cpu(const struct window *window, const struct ledger_share *share,
			    const struct followed_process *process)
{
	return window->recorder->tracer && share->key.kind <= TIME_GC_INFERRED &&
	       *process->python && !process->has_sampled_times;
}

static void add_under_name(struct window *window, const struct followed_thread *thread,
			   const char *name, enum thread_state state, uint64_t time_ns)
{
	uint32_t node = profile_add_named_node(window->profile, ROOT_NODE, name);

	profile_add_sample(window->profile,
			   &(struct sample){ .key = { thread->profile_index, node, state },
					     .time_ns = time_ns });
}

static void add_untraced_cpu(struct window *window, const struct followed_thread *thread,
			     const struct ledger_share *share)
{
	struct profile *profile = window->profile;
	struct exported_stack stack;

	if (thread->counted_ns[TIME_CPU] < UNTRACED_STACKS_MIN_NS ||
	    !catalog_export_stack(window->export, share->key.stack_id, &stack) || stack.loss) {
		add_under_name(window, thread, FRAME_NAME_UNTRACED, STATE_CPU, share->time_ns);
	} else if (stack.is_overhead) {
		add_under_name(window, thread, FRAME_NAME_OVERHEAD, STATE_CPU, share->time_ns);
	} else {
		struct sample sample = {
			.key = { thread->profile_index,
				 profile_add_stack_under(profile, FRAME_NAME_UNTRACED, stack.node),
				 state_of(share->key.kind, stack.poll_purpose),
				 share->key.gc_generation },
			.time_ns = share->time_ns,
			.sample_cnt = share->event_cnt,
		};

		profile_add_sample(profile, &sample);
		window->has_untraced_stacks = true;
	}
}

/*
 * From before a traced thread's first event. The wait that it was found in belongs to an open call.
 * Start-up's, and those of calls that came and went uncounted, would only skew the averages.
 */
static bool is_untraced_wait(const struct window *window, const struct followed_thread *thread,
			     const struct ledger_share *share, const struct exported_stack *stack)
{
	if (!window->recorder->tracer || !thread->process->was_traced)
		return false;
	return stack->is_before_interpreter || (thread->slot->clock.traced_from_ns &&
						share->key.stack_id != thread->first_stack_id);
}

/* `sample` is the share's among the threads' own, and `tasks` may be NULL. */
static void add_task_sample(struct window *window, const struct ledger_share *share,
			    const struct task_stack *tasks, struct sample sample, bool is_borrowed)
{
	struct profile *profile = window->profile;

	if (tasks) {
		struct exported_stack stack =
			task_stack_export(tasks, &window->recorder->catalog, window->export,
					  profile, sample.key.node);

		sample.key.node =
			is_borrowed
				? profile_add_stack_under(profile, FRAME_NAME_INFERRED, stack.node)
				: stack.node;
		if (task_stack_is_in_step(tasks))
			sample.longest_step_ns = share->longest_step_ns;
		if (stack.loss && share->key.kind != TIME_RUNQUEUE)
			profile_add_loss(profile, stack.loss, share->event_cnt);
	}
	profile_add_task_sample(profile, &sample);
}

static void add_awaiting(struct window *window, const struct followed_thread *thread,
			 const struct ledger_share *share)
{
	const struct task_stack *tasks =
		table_find(&window->recorder->task_stacks, &share->key.stack_id);
	struct sample sample = { .key = { thread->profile_index, ROOT_NODE, STATE_AWAITING },
				 .time_ns = share->time_ns,
				 .sample_cnt = share->event_cnt };

	if (!tasks) {
		sample.key.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_UNKNOWN);
		profile_add_loss(window->profile, LOST_TASK_CHANGED, share->event_cnt);
	}
	add_task_sample(window, share, tasks, sample, false);
}

static void add_share(struct window *window, const struct ledger_share *share, bool is_borrowed)
{
	const struct followed_thread *thread = thread_of(window, share);
	const struct counter_key *key = &share->key;
	const struct task_stack *tasks;
	struct exported_stack stack;

	if (export_stack(window->recorder, window->export, window->profile, thread->process, key,
			 &stack, &tasks) &&
	    is_borrowed)
		stack.node =
			profile_add_stack_under(window->profile, FRAME_NAME_INFERRED, stack.node);
	if (is_untraced_wait(window, thread, share, &stack)) {
		stack.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_UNTRACED);
		stack.loss = NULL;
	}
	if (stack.is_overhead)
		stack.node =
			profile_add_named_node(window->profile, ROOT_NODE, FRAME_NAME_OVERHEAD);
	/* A wait is also counted as the delay that follows it: that is one loss, not two. */
	if (stack.loss && key->kind != TIME_RUNQUEUE)
		profile_add_loss(window->profile, stack.loss, share->event_cnt);
	window->wall_ns += share->time_ns;
	window->thinly_sampled_ns += share->rests_on_few_waits ? share->time_ns : 0;
	if (key->kind == TIME_GC_INFERRED)
		note_inferred_gc(window, thread);
	if (key->kind == TIME_POLL && share->rests_on_samples)
		window->sampled_polls[stack.poll_purpose] = true;

	struct sample sample = {
		.key = { thread->profile_index, stack.node, state_of(key->kind, stack.poll_purpose),
			 key->gc_generation },
		.time_ns = share->time_ns,
		.sample_cnt = share->event_cnt,
	};

	profile_add_sample(window->profile, &sample);
	if (recorder_samples_tasks(window->recorder))
		add_task_sample(window, share, tasks, sample, is_borrowed);
}

/* How much time like its own, in threads that were missed, a thread's only sample stands for. */
static uint64_t lending_weight(const struct window *window, const struct followed_thread *thread,
			       uint64_t time_ns)
{
	uint64_t burst_cnt =
		max_u64(profile_thread(window->profile, thread->profile_index)->switch_cnt, 1);

	return excess_u64(NS_PER_S / window->profile->sample_hz, time_ns / burst_cnt);
}

/* Only a stream knows which part of a thread's time fell outside the pauses. */
static bool counts_untraced_time(const struct recorder *recorder,
				 const struct followed_process *process)
{
	return !recorder->tracer ||
	       !(recorder->tracer->options.starts_paused || process->was_paused);
}

static void take_share(void *context, const struct ledger_share *share)
{
	struct window *window = context;
	struct followed_thread *thread = thread_of(window, share);

	if (!thread || !counts_untraced_time(window->recorder, thread->process))
		return;
	if (share->key.kind == TIME_AWAITING) {
		add_awaiting(window, thread, share);
		return;
	}
	if (share->key.stack_id == OVERHEAD_STACK_ID) {
		window->recorder->sampled_overhead_ns += share->time_ns;
		add_under_name(window, thread, FRAME_NAME_OVERHEAD, STATE_CPU, share->time_ns);
		return;
	}
	if (is_untraced_cpu(window, share, thread->process)) {
		add_untraced_cpu(window, thread, share);
		return;
	}

	/* Threads are alike if they run the same command, as forked workers do. */
	uint32_t family = thread->process->command_hash;
	bool is_python_on_cpu = share->key.kind <= TIME_GC_INFERRED && *thread->process->python;

	if (is_python_on_cpu)
		window->cpu_ns += share->time_ns;
	if (is_python_on_cpu && !share->key.stack_id) {
		lending_add_borrower(&window->lending, family, share);
		return;
	}
	if (is_python_on_cpu && share->is_only_sample)
		lending_add_lender(&window->lending, family, &share->key,
				   lending_weight(window, thread, share->time_ns));
	if (is_python_on_cpu && share->is_only_sample && share->key.kind == TIME_CPU &&
	    window->recorder->options.runs_for_long) {
		thread->lone_stack_id = share->key.stack_id;
		thread->lone_image_id = thread->process->image_id;
	}
	add_share(window, share, false);
}

/* With no lender, a quiet thread borrows from its own earlier windows. */
static void take_borrowed_share(void *context, const struct ledger_share *lent)
{
	struct window *window = context;
	const struct followed_thread *thread = thread_of(window, lent);
	struct ledger_share share = *lent;

	if (!share.key.stack_id && share.key.kind == TIME_CPU &&
	    thread->lone_image_id == thread->process->image_id)
		share.key.stack_id = thread->lone_stack_id;
	if (share.key.stack_id)
		window->borrows_stacks = true;
	else
		window->unsampled_cpu_ns += share.time_ns;
	add_share(window, &share, true);
}

static void take_events(struct followed_thread *source, struct thread *thread, bool is_whole)
{
	struct thread_events events = is_whole ? source->closed_events : source->events;

	thread->switch_cnt += events.switch_cnt;
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		gc_pauses_add(&thread->gc_pauses[generation], &events.gc_pauses[generation]);
	if (is_whole)
		return;
	source->closed_events.switch_cnt += events.switch_cnt;
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		gc_pauses_add(&source->closed_events.gc_pauses[generation],
			      &events.gc_pauses[generation]);
	source->events = (struct thread_events){ 0 };
}

static void add_thread(struct window *window, struct followed_thread *source)
{
	source->profile_index = export_thread(window->recorder, source, window->profile);

	struct thread *thread = table_at(&window->profile->threads, source->profile_index);

	window->infers_gc |= profile_process(window->profile, thread->key.process)->gc_source ==
			     GC_SOURCE_MEMORY;
	if (!window->is_piece)
		take_events(source, thread, window->is_whole);
}

static bool has_any_time(const struct recorder *recorder, const struct followed_thread *thread)
{
	uint64_t outside_since_ns = thread->process->outside_since_ns;

	if (outside_since_ns && outside_since_ns <= recorder->window_start_ns &&
	    !recorder->options.keeps_whole)
		return false;
	if (thread->calls.has_any || !counts_untraced_time(recorder, thread->process))
		return thread->calls.has_any;
	for (int kind = 0; kind < TIME_KIND_SLOTS; kind++) {
		if (thread->counted_ns[kind])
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
		uint64_t earlier_cnt = window->is_whole ? 0 : recorder->counted_losses[loss];

		if (!window->is_whole && !window->is_piece)
			recorder->counted_losses[loss] =
				read_once(recorder->shared.control->lost[loss]);
		profile_add_loss(profile, causes[loss],
				 recorder->counted_losses[loss] - earlier_cnt);
	}
	if (!window->is_piece) {
		profile_add_loss(profile, LOST_PROCESSES_PUT_OFF, recorder->discovery.missed_cnt);
		recorder->discovery.missed_cnt = 0;
	}
	if (window->borrows_stacks) {
		profile_add_remark(profile, &profile->estimated, "functions");
		profile_add_remark(profile, &profile->notes,
				   "Some threads ran too briefly to be sampled. Under <inferred>, "
				   "their CPU time has the stacks of like threads, or of earlier "
				   "intervals, that were. A higher -F samples more of them.");
	}
	if (window->unsampled_cpu_ns > NS_PER_S / profile->sample_hz &&
	    window->unsampled_cpu_ns > window->cpu_ns / 100 * UNSAMPLED_NOTE_PERCENT)
		profile_add_remark(
			profile, &profile->notes,
			"CPU time that no sample fell into is under <unknown>, and missing from "
			"its functions. Record for longer, or with a higher -F.");
	if (window->thinly_sampled_ns > window->wall_ns / 100 * THINLY_SAMPLED_NOTE_PERCENT) {
		profile_add_remark(profile, &profile->estimated, "functions");
		profile_add_remark(
			profile, &profile->notes,
			"Few of each thread's short waits were sampled, which favours the "
			"functions with the shortest. Record for longer, or with a higher -F.");
	}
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

static struct profile *build(struct recorder *recorder, struct ledger *ledger, enum extent extent)
{
	struct profile *profile = profile_new();
	struct window window = {
		.recorder = recorder,
		.profile = profile,
		.export = catalog_export_new(&recorder->catalog, &recorder->roots, profile),
		.is_whole = extent == EXTENT_WHOLE,
		.is_piece = extent == EXTENT_PIECE,
	};

	profile->kind = recorder->tracer ? PROFILE_TRACED : PROFILE_SAMPLED;
	recorder->sampled_overhead_ns = 0;
	profile->sample_hz = recorder->options.sample_hz;
	profile->frame_sources = native_frame_sources(recorder);
	profile->window_cnt = 1;
	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		/* One that began after the cut belongs to the next window. */
		entry->thread->in_profile = has_any_time(recorder, entry->thread) &&
					    (window.is_whole || !entry->thread->is_retired);
		if (entry->thread->in_profile)
			add_thread(&window, entry->thread);
	}
	lending_init(&window.lending);
	ledger_settle(ledger, take_share, &window);
	lending_settle(&window.lending, take_borrowed_share, &window);
	if (recorder->tracer)
		add_trace(&window);
	if (window.is_piece)
		programs_export_piece(recorder, profile);
	else
		programs_export(recorder, profile, window.is_whole);
	add_caveats(&window);
	catalog_export_free(window.export);
	return profile;
}

struct profile *window_close_piece(struct recorder *recorder)
{
	uint64_t start_ns = max_u64(recorder->piece_end_ns, recorder->window_start_ns);

	ledger_add_ledger(&recorder->pieces_ledger, &recorder->ledger);

	struct profile *profile = build(recorder, &recorder->ledger, EXTENT_PIECE);

	ledger_clear(&recorder->ledger);
	profile->start_unix_ns =
		recorder->window_start_unix_ns + start_ns - recorder->window_start_ns;
	profile->duration_ns = recorder->last_cut_ns - start_ns;
	recorder->piece_end_ns = recorder->last_cut_ns;
	return profile;
}

struct profile *window_build_profile(struct recorder *recorder)
{
	ledger_add_ledger(&recorder->ledger, &recorder->pieces_ledger);
	ledger_clear(&recorder->pieces_ledger);

	struct profile *profile = build(recorder, &recorder->ledger, EXTENT_WINDOW);

	profile->start_unix_ns = recorder->window_start_unix_ns;
	profile->duration_ns = recorder->last_cut_ns - recorder->window_start_ns;
	if (recorder->options.flight.makes_timeline)
		recall_window_timeline(recorder, profile);
	return profile;
}

struct profile *recorder_build_whole(struct recorder *recorder)
{
	struct ledger copy;

	/* Settling uses a ledger up. */
	ledger_init(&copy);
	ledger_add_ledger(&copy, &recorder->whole_ledger);

	struct profile *profile = build(recorder, &copy, EXTENT_WHOLE);

	ledger_clear(&copy);
	profile->duration_ns = recorder->window_start_ns - recorder->start_ns;
	profile->start_unix_ns = recorder->window_start_unix_ns - profile->duration_ns;
	return profile;
}
