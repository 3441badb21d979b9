/* Puts the call ledger into a profile, with the tracer's own cost and stolen time set apart. */
#include "recorder/tracer.h"

#include "profile/losses.h"
#include "util/duration.h"
#include "util/split.h"

#define PAUSE_MIN_NS NS_PER_US

struct thread_sums {
	uint64_t key; /* its id */
	struct split cpu;
};

struct call_export {
	struct recorder *recorder;
	struct profile *profile;
	struct catalog_export *catalog;
	struct task_export *tasks; /* NULL without --tasks */
	struct table threads;
	uint32_t overhead_node;
	struct call_cost probe_cost;
	uint64_t step_cnt;
	uint64_t moved_ns;
};

static const struct followed_thread *thread_of(const struct call_export *export, uint64_t id)
{
	const struct thread_by_id *entry = table_find(&export->recorder->threads, &id);

	return entry && entry->thread->in_profile ? entry->thread : NULL;
}

static uint64_t steps_of(const struct call_entry *entry)
{
	return entry->key.kind == TIME_CPU ? entry->amount.call_cnt + entry->amount.resume_cnt : 0;
}

/* The share of samples that fell inside a function probe is the share of CPU time that they took.
 */
static void add_up(struct call_export *export)
{
	const struct call_ledger *ledger = &export->recorder->tracer->ledger;
	uint64_t cpu_ns = 0, timed_step_cnt = 0;

	table_for_each(const struct call_entry, entry, &ledger->entries) {
		struct thread_sums *sums = table_upsert(&export->threads, &entry->key.thread_id);

		if (entry->key.kind != TIME_CPU)
			continue;
		sums->cpu.weight_sum += entry->amount.time_ns;
		cpu_ns += entry->amount.time_ns;
		export->step_cnt += steps_of(entry);
		timed_step_cnt += entry->amount.time_ns ? steps_of(entry) : 0;
	}
	table_for_each(const struct thread_by_id, entry, &export->recorder->threads)
		cpu_ns = excess_u64(cpu_ns, entry->thread->calls.stolen_ns);
	if (!ledger->sample_cnt || !timed_step_cnt)
		return;

	double sample_ns = (double)cpu_ns / (double)ledger->sample_cnt / (double)timed_step_cnt;

	export->probe_cost =
		(struct call_cost){ sample_ns * (double)ledger->inner_probe_sample_cnt,
				    sample_ns * (double)ledger->outer_probe_sample_cnt, 1 };
}

static void add_sample(struct call_export *export, struct sample sample, uint32_t graft)
{
	profile_add_sample(export->profile, &sample);
	if (!export->tasks)
		return;
	sample.key.node = task_export_node(export->tasks, graft, sample.key.node);
	profile_add_task_sample(export->profile, &sample);
}

static void add_time(struct call_export *export, const struct followed_thread *thread,
		     uint32_t node, enum thread_state state, uint64_t time_ns)
{
	if (time_ns)
		add_sample(export,
			   (struct sample){ .key = { thread->profile_index, node, state },
					    .time_ns = time_ns },
			   0);
}

/* Only a thread's total of stolen time is known, so each call gives up the same share. */
static uint64_t own_cpu_ns(struct call_export *export, const struct followed_thread *thread,
			   const struct call_entry *entry)
{
	struct thread_sums *sums = table_find(&export->threads, &thread->id);
	uint64_t time_ns =
		split_take(&sums->cpu, excess_u64(sums->cpu.weight_sum, thread->calls.stolen_ns),
			   entry->amount.time_ns);
	struct call_cost cost = export->recorder->tracer->options.uses_hook ? thread->calls.cost
									    : export->probe_cost;
	double cost_ns = cost.inner_ns * (double)steps_of(entry) +
			 cost.outer_ns * (double)entry->callee_step_cnt;
	double most_ns = cost.most_share * (double)time_ns;
	uint64_t moved_ns = min_u64((uint64_t)(cost_ns < most_ns ? cost_ns : most_ns), time_ns);

	add_time(export, thread, export->overhead_node, STATE_CPU, moved_ns);
	export->moved_ns += moved_ns;
	return time_ns - moved_ns;
}

static enum thread_state state_at(const struct exported_stack *stack, enum time_kind kind)
{
	return kind == TIME_CPU && stack->is_in_gc ? STATE_GC : state_of(kind, stack->poll_purpose);
}

static void add_entry(struct call_export *export, const struct call_entry *entry)
{
	const struct followed_thread *thread = thread_of(export, entry->key.thread_id);

	if (!thread)
		return;

	struct exported_stack stack = catalog_export_call(export->catalog, entry->key.call);
	struct sample sample = {
		.key = { thread->profile_index,
			 stack.is_overhead ? export->overhead_node : stack.node,
			 state_at(&stack, entry->key.kind) },
		.time_ns = entry->amount.time_ns,
	};

	if (entry->key.kind != TIME_CPU) {
		sample.sample_cnt = entry->amount.call_cnt;
	} else {
		sample.time_ns = own_cpu_ns(export, thread, entry);
		sample.key.gc_generation = stack.gc_generation;
		sample.call_cnt = stack.is_overhead ? 0 : entry->amount.call_cnt;
		sample.resume_cnt = stack.is_overhead ? 0 : entry->amount.resume_cnt;
	}
	if (stack.lacks_own_name)
		profile_add_loss(export->profile, LOST_NAMES, steps_of(entry));
	if (sample.time_ns || sample.call_cnt || sample.resume_cnt)
		add_sample(export, sample, stack.is_overhead ? 0 : entry->key.graft);
}

static void add_thread_totals(struct call_export *export, const struct followed_thread *thread)
{
	const struct thread_sums *sums = table_find(&export->threads, &thread->id);
	struct thread *row = table_at(&export->profile->threads, thread->profile_index);
	uint64_t stolen_ns = sums ? min_u64(sums->cpu.weight_sum, thread->calls.stolen_ns) : 0;

	add_time(export, thread, export->overhead_node, STATE_CPU, thread->calls.overhead_ns);
	export->moved_ns += thread->calls.overhead_ns;
	if (stolen_ns)
		add_time(export, thread,
			 profile_add_named_node(export->profile, ROOT_NODE, FRAME_NAME_STOLEN),
			 STATE_OTHER, stolen_ns);
	if (thread->calls.has_last_call)
		row->last_node = catalog_export_call(export->catalog, thread->calls.last_call).node;
}

/* A viewer would take the calls on both sides of a pause for one. */
static void mark_pauses(struct call_export *export)
{
	struct profile *profile = export->profile;
	uint64_t *ends_ns = alloc_zeroed(profile->threads.count, sizeof(*ends_ns));
	uint32_t node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNTRACED);

	for (size_t i = 0, count = profile->timeline.count; i < count; i++) {
		struct segment segment = profile->timeline.items[i];
		uint64_t *end_ns = &ends_ns[segment.thread];

		if (*end_ns && segment.start_ns > *end_ns + PAUSE_MIN_NS)
			vec_push(&profile->timeline,
				 (struct segment){ segment.thread, node, STATE_CPU, *end_ns,
						   segment.start_ns - *end_ns });
		*end_ns = segment.start_ns + segment.duration_ns;
	}
	free(ends_ns);
	profile_sort_timeline(profile);
}

/* Its times are as they were on the clock, so the tracer's frames count as their caller's. */
static void add_timeline(struct call_export *export)
{
	const struct recorder *recorder = export->recorder;
	bool has_pauses = false;

	vec_for_each(process, &recorder->processes)
		has_pauses |= (*process)->was_paused;
	vec_for_each(source, &recorder->tracer->ledger.timeline) {
		const struct followed_thread *thread = thread_of(export, source->key.thread_id);
		struct exported_stack stack =
			catalog_export_call(export->catalog, source->key.call);
		uint64_t early_ns = excess_u64(recorder->window_start_ns, source->start_ns);

		if (thread && early_ns <= source->duration_ns)
			vec_push(&export->profile->timeline,
				 (struct segment){
					 thread->profile_index,
					 stack.node == ROOT_NODE ? export->overhead_node
								 : stack.node,
					 state_at(&stack, source->key.kind),
					 source->start_ns + early_ns - recorder->window_start_ns,
					 source->duration_ns - early_ns,
					 source->key.graft
						 ? task_export_node(export->tasks,
								    source->key.graft, stack.node)
						 : ROOT_NODE,
				 });
	}
	profile_sort_timeline(export->profile);
	if (has_pauses)
		mark_pauses(export);
}

/* All CPU time of the window, sampled or traced, includes what the probes took. */
static void note_probes_slowdown(const struct call_export *export)
{
	uint64_t cpu_ns = 0;

	table_for_each(const struct sample, sample, &export->profile->samples)
		cpu_ns += sample->key.state == STATE_CPU || sample->key.state == STATE_GC
				  ? sample->time_ns
				  : 0;
	if (export->moved_ns && cpu_ns > export->moved_ns)
		recorder_note(
			export->recorder,
			"CPython's probes made the program at least %.1f times slower: they took "
			"%s of its %s of CPU time. 'pitviper record' barely slows it.",
			(double)cpu_ns / (double)(cpu_ns - export->moved_ns),
			duration_format(export->moved_ns).text, duration_format(cpu_ns).text);
}

void call_export(struct recorder *recorder, struct profile *profile, struct catalog_export *catalog)
{
	struct call_export export = {
		.recorder = recorder,
		.profile = profile,
		.catalog = catalog,
		.tasks = recorder->tracer->tasks ? task_export_new(recorder, profile, catalog)
						 : NULL,
		.threads = TABLE_OF(struct thread_sums),
		.overhead_node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_OVERHEAD),
		.moved_ns = recorder->sampled_overhead_ns,
	};

	add_up(&export);
	table_for_each(const struct call_entry, entry, &recorder->tracer->ledger.entries)
		add_entry(&export, entry);
	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		if (entry->thread->in_profile)
			add_thread_totals(&export, entry->thread);
		entry->thread->calls = (struct thread_calls){ 0 };
	}
	add_timeline(&export);
	if (export.tasks)
		task_export_finish(export.tasks);
	profile->tracing.call_cost_ns = export.moved_ns / max_u64(export.step_cnt, 1);
	if (!recorder->tracer->options.uses_hook)
		note_probes_slowdown(&export);
	table_clear(&export.threads);
}
