#include "analysis/summary.h"

struct trigger_sum {
	struct {
		uint32_t generation;
		uint32_t frame;
	} key;
	uint64_t time_ns;
};

/* The working sums, indexed like the profile's own lists. */
struct sums {
	struct clock_times *nodes;
	struct function_row *functions;
	struct thread_row *threads;
	uint32_t *trigger_nodes;
	struct table triggers;
};

static void add_times(struct clock_times *sum, struct clock_times more)
{
	sum->view_ns += more.view_ns;
	sum->cpu_ns += more.cpu_ns;
}

static bool is_gc_marker(const struct profile *profile, uint32_t node)
{
	return profile_function(profile, profile_node_function(profile, node))->key.kind ==
	       FRAME_GC;
}

/* For each node, the one just above the outermost <GC> of its stack, or the root if it has none. */
static uint32_t *find_trigger_nodes(const struct profile *profile)
{
	uint32_t *triggers = alloc_zeroed(profile->nodes.count, sizeof(*triggers));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		uint32_t parent = profile_node(profile, node)->key.parent;

		triggers[node] = triggers[parent];
		if (triggers[node] == ROOT_NODE && is_gc_marker(profile, node))
			triggers[node] = parent;
	}
	return triggers;
}

static void add_sample(struct summary *summary, struct sums *sums, const struct sample *sample)
{
	const struct profile *profile = summary->profile;
	enum thread_state state = sample->key.state;
	struct clock_times times = { sample->time_ns,
				     state_is_on_cpu(state) ? sample->time_ns : 0 };
	uint32_t owner = sample->key.node;

	summary->total_ns += sample->time_ns;
	summary->state_ns[state] += sample->time_ns;
	*(state_is_on_cpu(state) ? &summary->cpu_sample_cnt : &summary->wait_sample_cnt) +=
		sample->sample_cnt;
	sums->threads[sample->key.thread].state_ns[state] += sample->time_ns;
	sums->threads[sample->key.thread].total_ns += sample->time_ns;
	add_times(&sums->nodes[owner], times);

	if ((state == STATE_GC || is_gc_marker(profile, owner)) &&
	    sums->trigger_nodes[owner] != ROOT_NODE)
		owner = sums->trigger_nodes[owner];
	if (state == STATE_GC) {
		struct trigger_sum wanted = { .key = { sample->key.gc_generation,
						       profile_node(profile, owner)->key.frame } };
		struct trigger_sum *trigger = table_upsert(&sums->triggers, &wanted.key);

		trigger->time_ns += sample->time_ns;
		summary->generations[sample->key.gc_generation].time_ns += sample->time_ns;
	}
	/* GC and idle are nobody's own work, unless GC is all that is asked about. */
	if (state != STATE_IDLE && (state != STATE_GC || summary->view->states == 1U << STATE_GC))
		add_times(&sums->functions[profile_node_function(profile, owner)].self, times);
}

/* A function's total is what lies under its outermost nodes, so that recursion counts once. */
static void add_function_totals(const struct profile *profile, struct sums *sums)
{
	uint32_t *first_children = alloc_zeroed(profile->nodes.count, sizeof(uint32_t));
	uint32_t *next_siblings = alloc_zeroed(profile->nodes.count, sizeof(uint32_t));
	uint32_t *open_cnts = alloc_zeroed(profile->functions.count, sizeof(uint32_t));

	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		uint32_t parent = profile_node(profile, node)->key.parent;

		add_times(&sums->nodes[parent], sums->nodes[node]);
		next_siblings[node] = first_children[parent];
		first_children[parent] = node;
	}
	for (uint32_t node = first_children[ROOT_NODE]; node != ROOT_NODE;) {
		uint32_t function = profile_node_function(profile, node);

		if (!open_cnts[function]++)
			add_times(&sums->functions[function].total, sums->nodes[node]);
		uint32_t next = first_children[node];

		for (; next == ROOT_NODE && node != ROOT_NODE;
		     node = profile_node(profile, node)->key.parent) {
			open_cnts[profile_node_function(profile, node)]--;
			next = next_siblings[node];
		}
		node = next;
	}
	free(first_children);
	free(next_siblings);
	free(open_cnts);
}

static int most_time_first(struct clock_times a, struct clock_times b)
{
	return a.cpu_ns != b.cpu_ns ? compare_numbers(b.cpu_ns, a.cpu_ns)
				    : compare_numbers(b.view_ns, a.view_ns);
}

int function_rows_by_total(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;
	int order = most_time_first(a->total, b->total);

	return order ? order : compare_numbers(a->function, b->function);
}

int function_rows_by_self(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;
	int order = most_time_first(a->self, b->self);

	return order ? order : function_rows_by_total(left, right);
}

static struct clock_times thread_times(const struct thread_row *row)
{
	return (struct clock_times){ row->total_ns,
				     row->state_ns[STATE_CPU] + row->state_ns[STATE_GC] };
}

static int thread_rows_by_cpu(const void *left, const void *right)
{
	const struct thread_row *a = left, *b = right;
	int order = most_time_first(thread_times(a), thread_times(b));

	return order ? order : compare_numbers(a->thread, b->thread);
}

static int trigger_rows_by_time(const void *left, const void *right)
{
	const struct trigger_row *a = left, *b = right;

	return a->time_ns != b->time_ns ? compare_numbers(b->time_ns, a->time_ns)
					: compare_numbers(a->frame, b->frame);
}

static void list_functions(struct summary *summary, struct sums *sums)
{
	for (uint32_t i = 0; i < summary->profile->functions.count; i++) {
		sums->functions[i].function = i;
		if (sums->functions[i].total.view_ns &&
		    profile_function(summary->profile, i)->key.kind != FRAME_GC)
			vec_push(&summary->functions, sums->functions[i]);
	}
	vec_sort(&summary->functions, function_rows_by_self);
}

static void list_process(struct summary *summary, uint32_t index)
{
	enum gc_source source = profile_process(summary->profile, index)->gc_source;

	vec_push(&summary->processes, index);
	if (source == GC_SOURCE_PROBES || source == GC_SOURCE_PROBES_LATE)
		summary->has_gc_pauses = view_has_state(summary->view, STATE_GC);
	if (source == GC_SOURCE_MEMORY || source == GC_SOURCE_PROBES_LATE)
		summary->gc_pauses_complete = false;
}

static void list_threads(struct summary *summary, struct sums *sums)
{
	const struct profile *profile = summary->profile;
	bool *listed_processes = alloc_zeroed(profile->processes.count, sizeof(bool));

	summary->gc_pauses_complete = true;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = profile_thread(profile, i);

		if (!view_has_thread(summary->view, profile, i))
			continue;
		sums->threads[i].thread = i;
		vec_push(&summary->threads, sums->threads[i]);
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
			gc_pauses_add(&summary->generations[generation].pauses,
				      &thread->gc_pauses[generation]);
		if (!listed_processes[thread->key.process])
			list_process(summary, thread->key.process);
		listed_processes[thread->key.process] = true;
	}
	vec_sort(&summary->threads, thread_rows_by_cpu);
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
		.nodes = alloc_zeroed(profile->nodes.count, sizeof(*sums.nodes)),
		.functions = alloc_zeroed(profile->functions.count, sizeof(*sums.functions)),
		.threads = alloc_zeroed(profile->threads.count, sizeof(*sums.threads)),
		.trigger_nodes = find_trigger_nodes(profile),
		.triggers = TABLE_OF(struct trigger_sum),
	};

	summary->profile = profile;
	summary->view = view;
	table_for_each(const struct sample, sample, &profile->samples) {
		if (view_has_sample(view, profile, sample))
			add_sample(summary, &sums, sample);
	}
	add_function_totals(profile, &sums);
	list_functions(summary, &sums);
	list_threads(summary, &sums);
	list_triggers(summary, &sums);
	free(sums.nodes);
	free(sums.functions);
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
	free(summary->processes.items);
	free(summary->threads.items);
	free(summary->functions.items);
	free(summary);
}
