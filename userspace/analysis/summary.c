#include "analysis/summary.h"

#include "analysis/order.h"
#include "portable.h"

struct trigger_sum {
	struct {
		uint32_t generation;
		uint32_t frame;
	} key;
	uint64_t time_ns;
};

/* The working sums, indexed like the profile's own lists. */
struct sums {
	struct thread_row *threads;
	uint32_t *trigger_nodes;
	struct table triggers;
};

static bool is_gc_marker(const struct profile *profile, uint32_t node)
{
	return call_tree_kind(profile, node) == FRAME_GC;
}

/* For each node, the one just above the outermost <GC> of its stack, or the root if it has none. */
static uint32_t *find_trigger_nodes(const struct profile *profile)
{
	uint32_t *triggers = alloc_zeroed(profile->nodes.count, sizeof(*triggers));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		uint32_t parent = profile_node(profile, node)->key.parent;

		/* A finalizer may start a task, whose collections are its own. */
		triggers[node] = profile_node_is_task(profile, node) ? ROOT_NODE : triggers[parent];
		if (triggers[node] == ROOT_NODE && is_gc_marker(profile, node))
			triggers[node] = parent;
	}
	return triggers;
}

static void add_counts(struct summary *summary, const struct sample *sample)
{
	struct node_sums *node = &summary->nodes[sample->key.node];

	node->call_cnt += sample->call_cnt;
	node->resume_cnt += sample->resume_cnt;
	node->longest_call_ns = max_u64(node->longest_call_ns, sample->longest_call_ns);
	node->wall_ns += sample->time_ns;
	if (call_tree_is_transparent(summary->profile, sample->key.node, REGIONS_TRANSPARENT))
		return;
	summary->call_cnt += sample->call_cnt;
	summary->resume_cnt += sample->resume_cnt;
}

static void add_thread_time(struct sums *sums, uint32_t thread, enum thread_state state,
			    uint64_t time_ns)
{
	sums->threads[thread].state_ns[state] += time_ns;
	sums->threads[thread].total_ns += time_ns;
}

static void add_time(struct summary *summary, struct sums *sums, const struct sample *sample)
{
	const struct profile *profile = summary->profile;
	enum thread_state state = sample->key.state;
	struct clock_times times = sample_times(sample);
	uint32_t owner = sample->key.node;
	bool is_trigger_cut_off =
		profile->is_filtered_by_stack && sums->trigger_nodes[owner] == ROOT_NODE;

	summary->total_ns += sample->time_ns;
	summary->state_ns[state] += sample->time_ns;
	*(state_is_on_cpu(state) ? &summary->cpu_sample_cnt : &summary->wait_sample_cnt) +=
		sample->sample_cnt;
	if (!sample->key.account || !summary_has_measured_threads(profile))
		add_thread_time(sums, sample->key.thread, state, sample->time_ns);
	clock_times_add(&summary->nodes[owner].total, times);

	if ((state == STATE_GC || is_gc_marker(profile, owner)) &&
	    sums->trigger_nodes[owner] != ROOT_NODE)
		owner = sums->trigger_nodes[owner];
	if (state == STATE_GC)
		summary->generations[sample->key.gc_generation].time_ns += sample->time_ns;
	if (state == STATE_GC && sample->time_ns && !is_trigger_cut_off) {
		struct trigger_sum wanted = { .key = { sample->key.gc_generation,
						       profile_node(profile, owner)->key.frame } };
		struct trigger_sum *trigger = table_upsert(&sums->triggers, &wanted.key);

		trigger->time_ns += sample->time_ns;
	}
	/* GC and idle are nobody's own work, unless GC is all that is asked about. */
	if (state != STATE_IDLE && (state != STATE_GC || summary->view->states == 1U << STATE_GC))
		clock_times_add(&summary->nodes[owner].self, times);
}

static int trigger_rows_by_time(const void *left, const void *right)
{
	const struct trigger_row *a = left, *b = right;

	return a->time_ns != b->time_ns ? compare_numbers(b->time_ns, a->time_ns)
					: compare_numbers(a->frame, b->frame);
}

static void list_functions(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	struct function_row *rows = call_tree_sum_functions(profile, summary->nodes);

	for (uint32_t i = 0; i < profile->functions.count; i++) {
		if ((rows[i].total.view_ns || function_row_has_counts(&rows[i])) &&
		    profile_function(profile, i)->key.kind != FRAME_GC)
			vec_push(&summary->functions, rows[i]);
	}
	order_functions(summary->functions.items, summary->functions.count, profile,
			(struct order){ ORDER_DEFAULT });
	free(rows);
}

static void list_process(struct summary *summary, uint32_t index)
{
	enum gc_source source = profile_process(summary->profile, index)->gc_source;

	vec_push(&summary->processes, index);
	if (source == GC_SOURCE_PROBES || source == GC_SOURCE_PROBES_LATE)
		summary->has_gc_pauses = view_has_state(summary->view, STATE_GC) &&
					 !summary->profile->is_filtered_by_stack &&
					 !summary->profile->coverage.is_cut;
	if (source == GC_SOURCE_MEMORY || source == GC_SOURCE_PROBES_LATE)
		summary->gc_pauses_complete = false;
}

static void list_threads(struct summary *summary, struct sums *sums)
{
	const struct profile *profile = summary->profile;
	bool *listed_processes = alloc_zeroed(profile->processes.count, sizeof(bool));
	uint32_t *owners = call_tree_find_owners(profile, REGIONS_TRANSPARENT);

	summary->gc_pauses_complete = true;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = profile_thread(profile, i);

		if (!view_has_thread(summary->view, profile, i) ||
		    ((profile->is_filtered_by_stack || profile->coverage.is_cut) &&
		     !sums->threads[i].total_ns))
			continue;
		sums->threads[i].thread = i;
		sums->threads[i].last_function = owners[thread->last_node];
		vec_push(&summary->threads, sums->threads[i]);
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
			gc_pauses_add(&summary->generations[generation].pauses,
				      &thread->gc_pauses[generation]);
		if (!listed_processes[thread->key.process])
			list_process(summary, thread->key.process);
		listed_processes[thread->key.process] = true;
	}
	order_threads(summary->threads.items, summary->threads.count, profile,
		      (struct order){ ORDER_DEFAULT });
	free(owners);
	free(listed_processes);
}

static void list_triggers(struct summary *summary, const struct sums *sums)
{
	table_for_each(const struct trigger_sum, trigger, &sums->triggers)
		vec_push(&summary->generations[trigger->key.generation].triggers,
			 (struct trigger_row){ trigger->key.frame, trigger->time_ns });
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		vec_sort(&summary->generations[generation].triggers, trigger_rows_by_time);
}

struct summary *summary_new(const struct profile *profile, const struct view *view)
{
	struct summary *summary = alloc_zeroed(1, sizeof(*summary));
	struct sums sums = {
		.threads = alloc_zeroed(profile->threads.count, sizeof(*sums.threads)),
		.trigger_nodes = find_trigger_nodes(profile),
		.triggers = TABLE_OF(struct trigger_sum),
	};

	summary->profile = profile;
	summary->view = view;
	summary->nodes = alloc_zeroed(profile->nodes.count, sizeof(*summary->nodes));
	table_for_each(const struct sample, sample, &profile->samples) {
		if (!view_has_thread(view, profile, sample->key.thread))
			continue;
		/* A call is in no state, so neither the clock nor the states choose among calls. */
		add_counts(summary, sample);
		summary->nodes[sample->key.node].spawned_ns += view_spawned_ns(view, sample);
		if (view_has_state(view, sample->key.state))
			add_time(summary, &sums, sample);
	}
	table_for_each(const struct pooled_time, pooled, &profile->pooled) {
		if (summary_has_measured_threads(profile) &&
		    view_has_state(view, pooled->key.state))
			add_thread_time(&sums, pooled->key.thread, pooled->key.state,
					pooled->measured_ns);
	}
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		summary->nodes[node].begins_stack = view_begins_stack(view, profile, node);
	call_tree_roll_up(profile, summary->nodes);
	list_functions(summary);
	list_threads(summary, &sums);
	summary->thread_cnt = summary->threads.count;
	list_triggers(summary, &sums);
	free(sums.threads);
	free(sums.trigger_nodes);
	table_clear(&sums.triggers);
	return summary;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		free(summary->generations[generation].triggers.items);
	free(summary->nodes);
	free(summary->processes.items);
	free(summary->threads.items);
	free(summary->functions.items);
	free(summary);
}
