#include "profile/profile.h"

#include "util/alloc.h"

static uint32_t copy_string(struct profile *into, const struct profile *from, uint32_t string)
{
	return profile_intern(into, profile_string(from, string));
}

/* Returns the index in `into` of each node of `from`. */
static uint32_t *merge_nodes(struct profile *into, const struct profile *from)
{
	uint32_t *frames = alloc_zeroed(from->frames.count, sizeof(*frames));
	uint32_t *nodes = alloc_zeroed(from->nodes.count, sizeof(*nodes));

	for (uint32_t i = 0; i < from->frames.count; i++) {
		const struct frame_key *frame = &profile_frame(from, i)->key;
		struct function function = *profile_function(from, frame->function);

		function.key.name = copy_string(into, from, function.key.name);
		function.key.file = copy_string(into, from, function.key.file);
		function.short_file = copy_string(into, from, function.short_file);
		frames[i] = profile_add_frame(into, &function, frame->line);
	}
	for (uint32_t i = ROOT_NODE + 1; i < from->nodes.count; i++) {
		const struct node_key *node = &profile_node(from, i)->key;

		nodes[i] = profile_add_node(into, nodes[node->parent], frames[node->frame]);
	}
	free(frames);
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

/* Returns the index in `into` of each thread of `from`. */
static uint32_t *merge_threads(struct profile *into, const struct profile *from)
{
	uint32_t *threads = alloc_zeroed(from->threads.count, sizeof(*threads));

	for (uint32_t i = 0; i < from->threads.count; i++) {
		const struct thread *source = profile_thread(from, i);
		struct thread_key key = source->key;

		key.process = merge_process(into, from, profile_process(from, key.process));
		threads[i] = table_intern(&into->threads, &key);

		struct thread *thread = table_at(&into->threads, threads[i]);

		thread->name = copy_string(into, from, source->name);
		thread->switch_cnt += source->switch_cnt;
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
			gc_pauses_add(&thread->gc_pauses[generation],
				      &source->gc_pauses[generation]);
	}
	return threads;
}

void profile_merge(struct profile *into, const struct profile *from)
{
	uint32_t *nodes = merge_nodes(into, from);
	uint32_t *threads = merge_threads(into, from);

	table_for_each(const struct sample, source, &from->samples) {
		struct sample sample = *source;

		sample.key.thread = threads[sample.key.thread];
		sample.key.node = nodes[sample.key.node];
		profile_add_sample(into, &sample);
	}
	table_for_each(const struct loss, loss, &from->losses)
		profile_add_loss(into, profile_string(from, loss->key), loss->count);
	table_for_each(const struct remark, remark, &from->estimated)
		profile_add_remark(into, &into->estimated, profile_string(from, remark->key));
	table_for_each(const struct remark, remark, &from->notes)
		profile_add_remark(into, &into->notes, profile_string(from, remark->key));

	if (!into->window_cnt || from->start_unix_ns < into->start_unix_ns) {
		into->start_unix_ns = from->start_unix_ns;
		into->sample_hz = from->sample_hz;
		into->command_line = copy_string(into, from, from->command_line);
	}
	into->duration_ns += from->duration_ns;
	into->window_cnt += from->window_cnt;
	free(nodes);
	free(threads);
}
