#include "profile/profile.h"

#include "portable.h"
#include "profile/allocations.h"
#include "profile/requests.h"
#include "util/text.h"

#define LEFT_OUT UINT32_MAX

struct selection {
	uint32_t pid; /* 0 for every process */
	bool wanted;
	const bool *threads;	      /* in place of those two, or NULL */
	const char *dropped_path_end; /* or NULL */
};

static uint32_t copy_string(struct profile *into, const struct profile *from, uint32_t string)
{
	return profile_intern(into, profile_string(from, string));
}

static bool is_selected(const struct profile *from, uint32_t thread, struct selection selection)
{
	const struct process *process =
		profile_process(from, profile_thread(from, thread)->key.process);

	if (selection.threads)
		return selection.threads[thread];
	return !selection.pid || (process->key.pid == selection.pid) == selection.wanted;
}

/* Nothing of a process that is left out may be copied, its functions' names included. */
static bool *find_used_nodes(const struct profile *from, struct selection selection)
{
	bool *used = alloc_zeroed(from->nodes.count, sizeof(*used));

	const struct table *tables[] = { &from->samples, &from->task_samples, &from->allocations };
	const incident_list *lists[] = { &from->incidents, &from->suppressed_firings,
					 &from->slow_requests };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		table_for_each(const struct sample, sample, tables[i]) {
			if (is_selected(from, sample->key.thread, selection))
				used[sample->key.node] = used[sample->key.labels.holder] = true;
		}
	}
	vec_for_each(segment, &from->timeline) {
		used[segment->node] |= is_selected(from, segment->thread, selection);
		used[segment->task_node] |= is_selected(from, segment->thread, selection);
		used[segment->labels.holder] |= is_selected(from, segment->thread, selection);
	}
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		vec_for_each(incident, lists[i]) {
			if (is_selected(from, incident->thread, selection))
				used[incident->culprit.node] = used[incident->labels.holder] =
					used[incident->holder.node] = true;
		}
	}
	for (uint32_t i = 0; i < from->threads.count; i++)
		used[profile_thread(from, i)->last_node] |= is_selected(from, i, selection);
	for (uint32_t i = from->nodes.count - 1; i != ROOT_NODE; i--)
		used[profile_node(from, i)->key.parent] |= used[i];
	return used;
}

static uint32_t copy_frame(struct profile *into, const struct profile *from, uint32_t index)
{
	const struct frame_key *frame = &profile_frame(from, index)->key;
	struct function function = *profile_function(from, frame->function);

	if (function.key.mapping) {
		struct mapping mapping = *profile_mapping_of(from, &function);

		mapping.key.path = copy_string(into, from, mapping.key.path);
		mapping.key.build_id = copy_string(into, from, mapping.key.build_id);
		function.key.mapping = profile_add_mapping(into, &mapping);
	}
	function.key.name = copy_string(into, from, function.key.name);
	function.key.file = copy_string(into, from, function.key.file);
	function.short_file = copy_string(into, from, function.short_file);
	return profile_add_frame(into, &function, frame->line);
}

static bool is_in_file(const struct profile *profile, uint32_t function, const char *path_end)
{
	const struct function_key *key = &profile_function(profile, function)->key;

	return path_end && key->kind == FRAME_PYTHON &&
	       text_ends_with(profile_string(profile, key->file), path_end);
}

/* Returns the index in `into` of each node of `from` that is used. */
static uint32_t *merge_nodes(struct profile *into, const struct profile *from,
			     struct selection selection)
{
	uint32_t *frames_plus_one = alloc_zeroed(from->frames.count, sizeof(uint32_t));
	uint32_t *nodes = alloc_zeroed(from->nodes.count, sizeof(*nodes));
	bool *used = find_used_nodes(from, selection);

	for (uint32_t i = ROOT_NODE + 1; i < from->nodes.count; i++) {
		const struct node_key *node = &profile_node(from, i)->key;

		if (!used[i])
			continue;
		nodes[i] = nodes[node->parent];
		/* A sample can't be at the root. */
		if (nodes[i] != ROOT_NODE &&
		    is_in_file(from, profile_node_function(from, i), selection.dropped_path_end))
			continue;
		if (!frames_plus_one[node->frame])
			frames_plus_one[node->frame] = copy_frame(into, from, node->frame) + 1;
		nodes[i] = profile_add_node(into, nodes[node->parent],
					    frames_plus_one[node->frame] - 1);
	}
	free(frames_plus_one);
	free(used);
	return nodes;
}

static enum gc_source merge_gc_sources(enum gc_source a, enum gc_source b)
{
	if (a == GC_SOURCE_NONE || b == GC_SOURCE_NONE)
		return a == GC_SOURCE_NONE ? b : a;
	return a == b ? a : GC_SOURCE_PROBES_LATE;
}

/* Names are those of the later stretch. */
static uint32_t merge_process(struct profile *into, const struct profile *from,
			      const struct process *source)
{
	uint32_t index = table_intern(&into->processes, &source->key);
	struct process *process = table_at(&into->processes, index);

	process->command = copy_string(into, from, source->command);
	if (source->python)
		process->python = copy_string(into, from, source->python);
	process->gc_source = merge_gc_sources(process->gc_source, source->gc_source);
	return index;
}

/* Returns the index in `into` of each thread of `from`, or LEFT_OUT. */
static uint32_t *merge_threads(struct profile *into, const struct profile *from,
			       const uint32_t *nodes, struct selection selection)
{
	uint32_t *threads = alloc_zeroed(from->threads.count, sizeof(*threads));

	for (uint32_t i = 0; i < from->threads.count; i++) {
		const struct thread *source = profile_thread(from, i);
		const struct process *process = profile_process(from, source->key.process);
		struct thread_key key = source->key;

		threads[i] = LEFT_OUT;
		if (!is_selected(from, i, selection))
			continue;
		key.process = merge_process(into, from, process);
		threads[i] = table_intern(&into->threads, &key);

		struct thread *thread = table_at(&into->threads, threads[i]);

		thread->name = copy_string(into, from, source->name);
		thread->switch_cnt += source->switch_cnt;
		if (source->last_node != ROOT_NODE)
			thread->last_node = nodes[source->last_node];
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
			gc_pauses_add(&thread->gc_pauses[generation],
				      &source->gc_pauses[generation]);
	}
	return threads;
}

static struct sample_labels copy_sample_labels(struct profile *into, const struct profile *from,
					       const uint32_t *nodes, struct sample_labels labels)
{
	return (struct sample_labels){ labels.endpoint ? copy_string(into, from, labels.endpoint)
						       : 0,
				       labels.peer ? copy_string(into, from, labels.peer) : 0,
				       nodes[labels.holder] };
}

/* Call it before the start of `into` moves. */
static void merge_timelines(struct profile *into, const struct profile *from, const uint32_t *nodes,
			    const uint32_t *threads)
{
	uint64_t into_start_ns = into->window_cnt ? into->start_unix_ns : from->start_unix_ns;
	bool is_in_order = true;

	/* Stretches that come in order must cost only their own segments. */
	if (from->start_unix_ns < into_start_ns) {
		vec_for_each(segment, &into->timeline)
			segment->start_ns += into_start_ns - from->start_unix_ns;
	}
	vec_for_each(source, &from->timeline) {
		struct segment segment = *source;

		segment.thread = threads[segment.thread];
		segment.node = nodes[segment.node];
		segment.task_node = nodes[segment.task_node];
		segment.start_ns += excess_u64(from->start_unix_ns, into_start_ns);
		if (segment.thread == LEFT_OUT)
			continue;
		segment.labels = copy_sample_labels(into, from, nodes, segment.labels);
		if (into->timeline.count &&
		    segment.start_ns < into->timeline.items[into->timeline.count - 1].start_ns)
			is_in_order = false;
		vec_push(&into->timeline, segment);
	}
	if (!is_in_order)
		profile_sort_timeline(into);
}

static void copy_conduct(struct profile *into, const struct profile *from, const uint32_t *nodes,
			 struct conduct *conduct)
{
	conduct->thread_name = copy_string(into, from, conduct->thread_name);
	conduct->node = nodes[conduct->node];
}

static void merge_incidents(struct profile *into, const struct profile *from, const uint32_t *nodes,
			    const uint32_t *threads, const incident_list *incidents,
			    void (*add)(struct profile *, const struct incident *))
{
	vec_for_each(source, incidents) {
		struct incident incident = *source;

		incident.thread = threads[incident.thread];
		if (incident.thread == LEFT_OUT)
			continue;
		incident.rule = copy_string(into, from, incident.rule);
		incident.task = copy_string(into, from, incident.task);
		incident.trace_id = copy_string(into, from, incident.trace_id);
		incident.labels = copy_sample_labels(into, from, nodes, incident.labels);
		copy_conduct(into, from, nodes, &incident.culprit);
		copy_conduct(into, from, nodes, &incident.holder);
		add(into, &incident);
	}
}

static void add_suppressed_firing(struct profile *profile, const struct incident *firing)
{
	vec_push(&profile->suppressed_firings, *firing);
}

static void merge_requests(struct profile *into, const struct profile *from, const uint32_t *nodes,
			   const uint32_t *threads)
{
	if (into->window_cnt && into->has_requests != from->has_requests)
		profile_add_remark(into, &into->notes,
				   "Only some of these captures were made with --requests, so the "
				   "requests of the others are not counted.");
	into->has_requests |= from->has_requests;
	table_for_each(const struct request_bucket, source, &from->request_buckets) {
		struct request_bucket bucket = *source;

		bucket.key.thread = threads[bucket.key.thread];
		if (bucket.key.thread == LEFT_OUT)
			continue;
		bucket.key.endpoint = copy_string(into, from, bucket.key.endpoint);
		profile_add_requests(into, &bucket);
	}
	merge_incidents(into, from, nodes, threads, &from->slow_requests, profile_add_slow_request);
	profile_settle_slow_requests(into);
}

/* Of the processes that `into` has taken. */
static void merge_labels(struct profile *into, const struct profile *from)
{
	table_for_each(const struct label, label, &from->labels) {
		const struct process *process = table_find(
			&into->processes, &profile_process(from, label->key.process)->key);

		if (process)
			profile_set_label(into,
					  process - (const struct process *)into->processes.entries,
					  profile_string(from, label->key.name),
					  profile_string(from, label->value));
	}
}

/* Likewise. */
static void merge_memory(struct profile *into, const struct profile *from,
			 const memory_event_list *events, memory_event_list *out)
{
	vec_for_each(source, events) {
		const struct process *process =
			table_find(&into->processes, &profile_process(from, source->process)->key);
		struct memory_event event = *source;

		if (!process)
			continue;
		event.process = process - profile_process(into, 0);
		event.type = event.type ? copy_string(into, from, event.type) : 0;
		vec_push(out, event);
	}
}

static void merge_samples(struct profile *into, const struct profile *from,
			  const struct table *samples, const uint32_t *nodes,
			  const uint32_t *threads,
			  void (*add)(struct profile *, const struct sample *))
{
	table_for_each(const struct sample, source, samples) {
		struct sample sample = *source;

		sample.key.thread = threads[sample.key.thread];
		sample.key.node = nodes[sample.key.node];
		if (sample.key.thread == LEFT_OUT)
			continue;
		sample.key.labels = copy_sample_labels(into, from, nodes, sample.key.labels);
		add(into, &sample);
	}
}

static void merge_allocations(struct profile *into, const struct profile *from,
			      const uint32_t *nodes, const uint32_t *threads)
{
	if (into->window_cnt && into->has_allocations != from->has_allocations)
		profile_add_remark(into, &into->notes,
				   "Only some of these captures were made with --memory, so the "
				   "allocations of the others are not counted.");
	if (!from->has_allocations)
		return;

	struct table earlier = into->allocations;

	into->has_allocations = true;
	into->allocations = TABLE_OF(struct sample);
	merge_samples(into, from, &from->allocations, nodes, threads, profile_add_allocations);

	struct table rows = into->allocations;

	into->allocations = earlier;
	allocations_join(into, from, &rows);
	table_clear(&rows);
}

static void merge_pooled(struct profile *into, const struct profile *from, const uint32_t *threads)
{
	into->is_scaled |= from->is_scaled;
	table_for_each(const struct pooled_time, pooled, &from->pooled) {
		struct sample sample = { { threads[pooled->key.thread], ROOT_NODE,
					   pooled->key.state, .account = pooled->key.account },
					 pooled->given_ns };

		if (sample.key.thread != LEFT_OUT)
			profile_add_pooled(into, &sample, pooled->measured_ns);
	}
}

/* Call it before the other samples. Those of a stretch without tasks count as they are. */
static void merge_task_samples(struct profile *into, const struct profile *from,
			       const uint32_t *nodes, const uint32_t *threads)
{
	if (!into->has_tasks && !from->has_tasks)
		return;
	if (into->window_cnt && into->has_tasks != from->has_tasks)
		profile_add_remark(
			into, &into->notes,
			"Only some of these captures were made with --tasks. The time of "
			"the others is in no task.");
	if (!into->has_tasks) {
		table_for_each(const struct sample, sample, &into->samples)
			profile_add_task_sample(into, sample);
	}
	into->has_tasks = true;
	merge_samples(into, from, from->has_tasks ? &from->task_samples : &from->samples, nodes,
		      threads, profile_add_task_sample);
}

static void merge_sources(struct profile *into, const struct profile *from)
{
	uint32_t source = copy_string(into, from, from->source);

	if (!into->window_cnt) {
		into->counts_samples = from->counts_samples;
		into->counts_bytes = from->counts_bytes;
		into->memory_measure = from->memory_measure;
		into->has_scaled_counts = from->has_scaled_counts;
		into->clocks = from->clocks;
		into->source = source;
	}
	if (into->clocks != from->clocks)
		into->clocks = CLOCKS_UNSTATED;
	if (into->window_cnt && from->kind == PROFILE_IMPORTED &&
	    into->sample_hz != from->sample_hz)
		into->sample_hz = 0;
	if (into->source == source)
		return;
	into->source = profile_intern(into, "several profilers");
	if (into->counts_samples)
		profile_add_remark(into, &into->notes,
				   "The counts of different profilers are added up, though they "
				   "may have sampled at different rates.");
}

static void merge_header(struct profile *into, const struct profile *from)
{
	/* An import may have no duration, and then the sum has none. */
	bool has_duration = from->kind != PROFILE_IMPORTED ||
			    (from->duration_ns && (into->duration_ns || !into->window_cnt));

	merge_sources(into, from);
	if (into->window_cnt && into->frame_sources != from->frame_sources) {
		into->frame_sources |= FRAMES_MIXED;
		profile_add_remark(
			into, &into->notes,
			"These captures differ in --native or --kernel, so self times mix "
			"two meanings, and CPU time is not split by kind of code.");
	}
	into->frame_sources |= from->frame_sources;
	if (!into->window_cnt || from->start_unix_ns < into->start_unix_ns) {
		into->kind = from->kind;
		into->start_unix_ns = from->start_unix_ns;
		into->sample_hz = from->sample_hz;
		into->command_line = copy_string(into, from, from->command_line);
		into->tracing.feed = copy_string(into, from, from->tracing.feed);
	}
	into->tracing.call_cost_ns =
		max_u64(into->tracing.call_cost_ns, from->tracing.call_cost_ns);
	into->tracing.memory_bytes =
		max_u64(into->tracing.memory_bytes, from->tracing.memory_bytes);
	into->duration_ns = has_duration ? into->duration_ns + from->duration_ns : 0;
	into->ends_command = from->ends_command && !into->window_cnt;
	into->window_cnt += from->window_cnt;
}

static void merge_selection(struct profile *into, const struct profile *from,
			    struct selection selection)
{
	uint32_t *nodes = merge_nodes(into, from, selection);
	uint32_t *threads = merge_threads(into, from, nodes, selection);

	merge_labels(into, from);
	merge_memory(into, from, &from->memory_readings, &into->memory_readings);
	merge_memory(into, from, &from->heap_types, &into->heap_types);
	merge_task_samples(into, from, nodes, threads);
	merge_samples(into, from, &from->samples, nodes, threads, profile_add_sample);
	merge_pooled(into, from, threads);
	merge_allocations(into, from, nodes, threads);
	table_for_each(const struct loss, loss, &from->losses)
		profile_add_loss(into, profile_string(from, loss->key), loss->count);
	table_for_each(const struct remark, remark, &from->estimated)
		profile_add_remark(into, &into->estimated, profile_string(from, remark->key));
	/* A note may be about any of the processes. */
	table_for_each(const struct remark, remark, &from->notes) {
		if (!selection.wanted || from->processes.count == 1)
			profile_add_remark(into, &into->notes, profile_string(from, remark->key));
	}
	merge_timelines(into, from, nodes, threads);
	merge_incidents(into, from, nodes, threads, &from->incidents, profile_add_incident);
	merge_incidents(into, from, nodes, threads, &from->suppressed_firings,
			add_suppressed_firing);
	merge_requests(into, from, nodes, threads);
	merge_header(into, from);
	free(nodes);
	free(threads);
}

void profile_merge(struct profile *into, const struct profile *from)
{
	merge_selection(into, from, (struct selection){ 0 });
}

void profile_append(struct profile *into, const struct profile *next)
{
	uint32_t window_cnt = into->window_cnt ?: next->window_cnt;

	profile_merge(into, next);
	into->window_cnt = window_cnt;
	into->ends_command = next->ends_command;
}

static void keep_selection(struct profile *profile, struct selection selection)
{
	struct profile *other = profile_new();

	merge_selection(other, profile, selection);

	struct profile kept = *other;

	kept.coverage = profile->coverage;
	kept.is_filtered_by_thread =
		profile->is_filtered_by_thread || kept.threads.count < profile->threads.count;
	*other = *profile;
	other->coverage = (struct coverage){ 0 };
	*profile = kept;
	profile_free(other);
}

void profile_keep_threads(struct profile *profile, const bool *are_wanted)
{
	keep_selection(profile, (struct selection){ .threads = are_wanted });
}

void profile_drop_file(struct profile *profile, const char *path_end)
{
	bool has_file = false;

	for (uint32_t i = 0; i < profile->functions.count; i++)
		has_file |= is_in_file(profile, i, path_end);
	if (has_file)
		keep_selection(profile, (struct selection){ .dropped_path_end = path_end });
}

struct profile *profile_select(const struct profile *from, uint32_t pid, bool wanted)
{
	struct profile *copy = profile_new();

	merge_selection(copy, from, (struct selection){ pid, wanted });
	return copy;
}
