#include "analysis/reshape.h"

#include <string.h>

static enum node_fate fate_of(const struct reshaping *how, uint32_t node)
{
	return how->fates ? how->fates[node] : NODE_KEPT;
}

static bool keeps_time(const struct reshaping *how, uint32_t node)
{
	return fate_of(how, node) == NODE_KEPT || fate_of(how, node) == NODE_SKIPPED;
}

/* Returns each node's new one, or that of its nearest ancestor that stays. */
static uint32_t *rebuild_nodes(struct profile *profile, const struct reshaping *how)
{
	uint32_t old_cnt = profile->nodes.count;
	uint32_t *nodes = alloc_zeroed(old_cnt, sizeof(*nodes));

	for (uint32_t node = ROOT_NODE + 1; node < old_cnt; node++) {
		struct node_key old = profile_node(profile, node)->key;

		nodes[node] =
			how->are_roots && how->are_roots[node] ? ROOT_NODE : nodes[old.parent];
		if (fate_of(how, node) == NODE_KEPT || fate_of(how, node) == NODE_EMPTIED)
			nodes[node] =
				profile_add_node(profile, nodes[node],
						 how->frames ? how->frames[old.frame] : old.frame);
	}
	return nodes;
}

/* Returns whether the time stays. */
static bool move_time(struct profile *profile, const struct reshaping *how, const uint32_t *nodes,
		      enum thread_state state, struct sample_labels labels, uint32_t *node)
{
	if (*node == ROOT_NODE || !keeps_time(how, *node) || how->dropped_states >> state & 1 ||
	    (how->kept_endpoints && !how->kept_endpoints[labels.endpoint]))
		return false;
	*node = nodes[*node] ?: profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_FOLDED);
	return true;
}

static void move_samples(struct profile *profile, const struct reshaping *how,
			 const uint32_t *nodes, struct table *samples,
			 void (*add)(struct profile *, const struct sample *))
{
	struct table old_samples = *samples;

	*samples = TABLE_OF(struct sample);
	table_for_each(struct sample, sample, &old_samples) {
		if (fate_of(how, sample->key.node) != NODE_KEPT)
			sample->call_cnt = sample->resume_cnt = sample->spawned_ns =
				sample->longest_call_ns = 0;
		if (move_time(profile, how, nodes, sample->key.state, sample->key.labels,
			      &sample->key.node))
			add(profile, sample);
		else if (sample->time_ns)
			profile->filtered_states |= 1U << sample->key.state;
	}
	table_clear(&old_samples);
}

static void move_raw_rows(struct profile *profile, const struct reshaping *how,
			  const uint32_t *nodes)
{
	vec_for_each(row, &profile->raw_rows) {
		struct sample_key *key = &row->sample.key;

		if (!move_time(profile, how, nodes, key->state, key->labels, &row->shown_node))
			row->shown_node = ROOT_NODE;
		if (how->is_filter &&
		    !move_time(profile, how, nodes, key->state, key->labels, &key->node))
			key->node = ROOT_NODE;
	}
}

void reshape(struct profile *profile, const struct reshaping *how)
{
	uint32_t *nodes = rebuild_nodes(profile, how);

	move_samples(profile, how, nodes, &profile->samples, profile_add_sample);
	if (how->is_filter && profile->is_by_task)
		move_samples(profile, how, nodes, &profile->task_samples, profile_add_task_sample);
	move_raw_rows(profile, how, nodes);
	vec_for_each(segment, &profile->timeline) {
		/* Without a break, the calls on either side of it would look like one. */
		if (!move_time(profile, how, nodes, segment->state, segment->labels,
			       &segment->node))
			*segment = (struct segment){ segment->thread, ROOT_NODE, STATE_CPU,
						     segment->start_ns };
	}
	table_for_each(struct thread, thread, &profile->threads)
		thread->last_node =
			keeps_time(how, thread->last_node) ? nodes[thread->last_node] : ROOT_NODE;
	free(nodes);
}

typedef uint32_t frame_change(struct profile *profile, struct function function, int32_t line);

static void change_frames(struct profile *profile, frame_change *change)
{
	uint32_t frame_cnt = profile->frames.count;
	uint32_t *frames = alloc_zeroed(frame_cnt, sizeof(*frames));

	for (uint32_t i = 0; i < frame_cnt; i++) {
		struct frame_key frame = profile_frame(profile, i)->key;
		struct function function = *profile_function(profile, frame.function);

		frames[i] = change(profile, function, frame.line);
	}
	reshape(profile, &(struct reshaping){ .frames = frames });
	free(frames);
}

static uint32_t add_frame_by_line(struct profile *profile, struct function function, int32_t line)
{
	if (function.key.kind != FRAME_TASK)
		function.key.first_line = line;
	return profile_add_frame(profile, &function, line);
}

static uint32_t add_frame_by_name(struct profile *profile, struct function function, int32_t line)
{
	(void)line;
	function.key.file = function.short_file;
	function.key.first_line = 0;
	function.key.mapping = 0;
	return profile_add_frame(profile, &function, 0);
}

static uint32_t add_frame_at_first_line(struct profile *profile, struct function function,
					int32_t line)
{
	(void)line;
	return profile_add_frame(profile, &function, function.key.first_line);
}

static uint32_t add_frame_as_task(struct profile *profile, struct function function, int32_t line)
{
	if (strcmp(profile_string(profile, function.key.file), "<task>") != 0)
		return profile_add_frame(profile, &function, line);
	return profile_add_task_frame(profile, profile_string(profile, function.key.name), NULL);
}

void reshape_imported_tasks(struct profile *profile)
{
	change_frames(profile, add_frame_as_task);
}

void reshape_by_line(struct profile *profile)
{
	change_frames(profile, add_frame_by_line);
}

void reshape_by_name(struct profile *profile)
{
	change_frames(profile, add_frame_by_name);
}

void reshape_by_function(struct profile *profile)
{
	change_frames(profile, add_frame_at_first_line);
}
