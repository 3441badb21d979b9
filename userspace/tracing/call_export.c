/* Puts the call ledger into a profile, with the tracer's own cost and stolen time set apart. */
#include "tracing/internal.h"

#include "profile/losses.h"
#include "util/split.h"

#define PAUSE_MIN_NS NS_PER_US
/* A smaller part of the CPU time than one in so many would read as 1.0 times slower. */
#define NOTED_SLOWDOWN_RATIO 20

struct thread_sums {
	uint64_t key; /* its id */
	struct split cpu;
};

/* The time that was taken from some steps, as the tracer's own or as stolen. */
struct deduction {
	uint64_t time_ns;
	uint64_t step_cnt;
};

struct call_export {
	struct tracer *tracer;
	struct profile *profile;
	struct catalog_export *catalog;
	struct task_export *tasks; /* NULL without --tasks */
	struct table threads;
	VEC(struct deduction) deductions; /* by the profile's node */
	uint32_t overhead_node;
	struct call_cost probe_cost;
	uint64_t step_cnt;
	uint64_t moved_ns;
};

bool tracer_has_calls(const struct tracer *tracer, const struct followed_thread *thread)
{
	return traced_thread(tracer, thread->id)->calls.has_any;
}

void tracer_export_thread(struct tracer *tracer, const struct followed_thread *thread,
			  struct profile *profile, uint32_t index)
{
	struct thread_calls *calls = &traced_thread(tracer, thread->id)->calls;
	struct thread *row = table_at(&profile->threads, index);
	struct process *process = table_at(&profile->processes, row->key.process);
	struct trace_coverage coverage = traced_of(tracer, thread->process)->coverage;

	calls->thread_id = thread->id;
	calls->profile_index = index;
	for (int i = 0; i < GC_GENERATION_SLOTS; i++) {
		gc_pauses_add(&row->gc_pauses[i], &calls->gc_pauses[i]);
		calls->gc_pauses[i] = (struct gc_pauses){ 0 };
	}
	if (!coverage.has_sampled_times)
		process->gc_source = coverage.was_traced ? GC_SOURCE_PROBES : GC_SOURCE_NONE;
}

/* NULL for a thread that is not in the profile. */
static const struct thread_calls *thread_of(const struct call_export *export, uint64_t id)
{
	const struct thread_calls *calls = &traced_thread(export->tracer, id)->calls;

	return calls->thread_id ? calls : NULL;
}

static uint64_t steps_of(const struct call_entry *entry)
{
	return entry->key.kind == TIME_CPU ? entry->amount.call_cnt + entry->amount.resume_cnt : 0;
}

/* The share of samples that fell inside a function probe is the share of CPU time that they took.
 */
static void add_up(struct call_export *export)
{
	const struct call_ledger *ledger = &export->tracer->ledger;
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
	table_for_each(const struct thread_by_id, entry, &export->tracer->table->threads)
		cpu_ns = excess_u64(cpu_ns,
				    traced_thread(export->tracer, entry->key)->calls.stolen_ns);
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

static void add_time(struct call_export *export, const struct thread_calls *thread, uint32_t node,
		     enum thread_state state, uint64_t time_ns)
{
	if (time_ns)
		add_sample(export,
			   (struct sample){ .key = { thread->profile_index, node, state },
					    .time_ns = time_ns },
			   0);
}

/* Only a thread's total of stolen time is known, so each call gives up the same share. */
static uint64_t own_cpu_ns(struct call_export *export, const struct thread_calls *thread,
			   const struct call_entry *entry)
{
	struct thread_sums *sums = table_find(&export->threads, &thread->thread_id);
	uint64_t time_ns =
		split_take(&sums->cpu, excess_u64(sums->cpu.weight_sum, thread->stolen_ns),
			   entry->amount.time_ns);
	struct call_cost cost =
		export->tracer->options.uses_hook ? thread->cost : export->probe_cost;
	double cost_ns = cost.inner_ns * (double)steps_of(entry) +
			 cost.outer_ns * (double)entry->callee_step_cnt;
	double most_ns = cost.most_share * (double)time_ns;
	uint64_t moved_ns = min_u64((uint64_t)(cost_ns < most_ns ? cost_ns : most_ns), time_ns);

	add_time(export, thread, export->overhead_node, STATE_CPU, moved_ns);
	export->moved_ns += moved_ns;
	return time_ns - moved_ns;
}

/* Unlike a sample, a call's CPU time comes with no word of whether it was in a collection. */
static enum thread_state state_at(const struct exported_stack *stack, enum time_kind kind)
{
	return kind == TIME_CPU && stack->is_in_gc ? STATE_GC : state_of(kind, stack->wait_purpose);
}

static void note_deduction(struct call_export *export, uint32_t node, struct deduction more)
{
	while (export->deductions.count <= node)
		vec_push(&export->deductions, (struct deduction){ 0 });
	export->deductions.items[node].time_ns += more.time_ns;
	export->deductions.items[node].step_cnt += more.step_cnt;
}

static void add_entry(struct call_export *export, const struct call_entry *entry)
{
	const struct thread_calls *thread = thread_of(export, entry->key.thread_id);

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
		note_deduction(export, sample.key.node,
			       (struct deduction){ entry->amount.time_ns - sample.time_ns,
						   steps_of(entry) });
		sample.key.gc_generation = stack.gc_generation;
		sample.call_cnt = stack.is_overhead ? 0 : entry->amount.call_cnt;
		sample.resume_cnt = stack.is_overhead ? 0 : entry->amount.resume_cnt;
	}
	if (stack.lacks_own_name)
		profile_add_loss(export->profile, LOST_NAMES, steps_of(entry));
	if (sample.time_ns || sample.call_cnt || sample.resume_cnt)
		add_sample(export, sample, stack.is_overhead ? 0 : entry->key.graft);
}

/* Each step in it gives up as much as did the mean step under its node. */
static void add_longest_call(struct call_export *export, const struct call_entry *entry)
{
	const struct thread_calls *thread = thread_of(export, entry->key.thread_id);
	struct call_span longest = entry->amount.longest;

	if (!thread || !longest.time_ns)
		return;

	struct exported_stack stack = catalog_export_call(export->catalog, entry->key.call);

	if (stack.is_overhead || stack.node >= export->deductions.count)
		return;

	struct deduction all = export->deductions.items[stack.node];
	double share = (double)(longest.step_cnt + 1) /
		       (double)max_u64(all.step_cnt, longest.step_cnt + 1);
	struct sample sample = {
		.key = { thread->profile_index, stack.node, state_at(&stack, TIME_CPU),
			 stack.gc_generation },
		.longest_call_ns =
			excess_u64(longest.time_ns, (uint64_t)(share * (double)all.time_ns)),
	};

	if (sample.longest_call_ns)
		add_sample(export, sample, entry->key.graft);
}

static void add_longest_calls(struct call_export *export)
{
	for (uint32_t node = export->deductions.count; node-- > ROOT_NODE + 1;)
		note_deduction(export, profile_node(export->profile, node)->key.parent,
			       export->deductions.items[node]);
	table_for_each(const struct call_entry, entry, &export->tracer->ledger.entries)
		add_longest_call(export, entry);
	free(export->deductions.items);
}

static void add_thread_totals(struct call_export *export, const struct thread_calls *thread)
{
	const struct thread_sums *sums = table_find(&export->threads, &thread->thread_id);
	struct thread *row = table_at(&export->profile->threads, thread->profile_index);
	uint64_t stolen_ns = sums ? min_u64(sums->cpu.weight_sum, thread->stolen_ns) : 0;

	add_time(export, thread, export->overhead_node, STATE_CPU, thread->overhead_ns);
	export->moved_ns += thread->overhead_ns;
	if (stolen_ns)
		add_time(export, thread,
			 profile_add_named_node(export->profile, ROOT_NODE, FRAME_NAME_STOLEN),
			 STATE_OTHER, stolen_ns);
	if (thread->has_last_call)
		row->last_node = catalog_export_call(export->catalog, thread->last_call).node;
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
	const struct tracer *tracer = export->tracer;
	bool has_pauses = false;

	vec_for_each(process, &tracer->table->processes)
		has_pauses |= traced_of(tracer, *process)->coverage.was_paused;
	vec_for_each(source, &tracer->ledger.timeline) {
		const struct thread_calls *thread = thread_of(export, source->key.thread_id);
		struct exported_stack stack =
			catalog_export_call(export->catalog, source->key.call);
		uint64_t early_ns = excess_u64(tracer->env->window_start_ns, source->start_ns);

		if (thread && early_ns <= source->duration_ns)
			vec_push(&export->profile->timeline,
				 (struct segment){
					 thread->profile_index,
					 stack.node == ROOT_NODE ? export->overhead_node
								 : stack.node,
					 state_at(&stack, source->key.kind),
					 source->start_ns + early_ns - tracer->env->window_start_ns,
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

/* All CPU time, sampled or traced, includes what the probes took. One note covers all windows. */
static void note_probes_slowdown(const struct call_export *export)
{
	struct tracer *tracer = export->tracer;

	table_for_each(const struct sample, sample, &export->profile->samples) {
		if (sample->key.state == STATE_CPU || sample->key.state == STATE_GC)
			tracer->probed_cpu_ns += sample->time_ns;
	}
	tracer->probes_cost_ns += export->moved_ns;

	uint64_t cpu_ns = tracer->probed_cpu_ns, cost_ns = tracer->probes_cost_ns;

	if (tracer->env->shared.control->trace.stop_ns && cpu_ns > cost_ns &&
	    cost_ns > cpu_ns / NOTED_SLOWDOWN_RATIO)
		notes_add(tracer->env->notes,
			  "CPython's probes made the program at least %.1f times slower: they took "
			  "%s of its %s of CPU time. 'pitviper record' barely slows it.",
			  (double)cpu_ns / (double)(cpu_ns - cost_ns),
			  duration_format(cost_ns).text, duration_format(cpu_ns).text);
}

void call_export(struct tracer *tracer, struct profile *profile, struct catalog_export *catalog,
		 uint64_t sampled_overhead_ns)
{
	struct call_export export = {
		.tracer = tracer,
		.profile = profile,
		.catalog = catalog,
		.tasks = tracer->tasks ? task_export_new(tracer, profile, catalog) : NULL,
		.threads = TABLE_OF(struct thread_sums),
		.overhead_node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_OVERHEAD),
		.moved_ns = sampled_overhead_ns,
	};

	add_up(&export);
	table_for_each(const struct call_entry, entry, &tracer->ledger.entries)
		add_entry(&export, entry);
	add_longest_calls(&export);
	table_for_each(struct thread_by_id, entry, &tracer->table->threads) {
		const struct thread_calls *calls = &traced_thread(tracer, entry->key)->calls;

		if (calls->thread_id)
			add_thread_totals(&export, calls);
	}
	add_timeline(&export);
	if (export.tasks)
		task_export_finish(export.tasks);
	profile->tracing.call_cost_ns = export.moved_ns / max_u64(export.step_cnt, 1);
	if (!tracer->options.uses_hook)
		note_probes_slowdown(&export);
	table_clear(&export.threads);
	profile->tracing.feed =
		profile_intern(profile, tracer->options.uses_hook ? "hook" : "usdt");
}
