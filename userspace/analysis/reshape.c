#include "analysis/reshape.h"

#define GONE UINT32_MAX

static enum node_fate fate_of(const struct reshaping *how, uint32_t node)
{
	return how->fates ? how->fates[node] : NODE_KEPT;
}

/* Returns each node's new one, which is the root for one that has no kept ancestor, or GONE. */
static uint32_t *rebuild_nodes(struct profile *profile, const struct reshaping *how)
{
	uint32_t old_cnt = profile->nodes.count;
	uint32_t *nodes = alloc_zeroed(old_cnt, sizeof(*nodes));

	for (uint32_t node = ROOT_NODE + 1; node < old_cnt; node++) {
		struct node_key old = profile_node(profile, node)->key;
		uint32_t parent = nodes[old.parent];

		if (fate_of(how, node) == NODE_KEPT)
			nodes[node] =
				profile_add_node(profile, parent == GONE ? ROOT_NODE : parent,
						 how->frames ? how->frames[old.frame] : old.frame);
		else
			nodes[node] = fate_of(how, node) == NODE_SKIPPED ? parent : GONE;
	}
	return nodes;
}

/* Returns whether the time stays. */
static bool move_time(struct profile *profile, const struct reshaping *how, const uint32_t *nodes,
		      enum thread_state state, uint32_t *node)
{
	*node = nodes[*node];
	if (*node == ROOT_NODE)
		*node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_FOLDED);
	return *node != GONE && !(how->dropped_states >> state & 1);
}

void reshape(struct profile *profile, const struct reshaping *how)
{
	uint32_t *nodes = rebuild_nodes(profile, how);
	struct table old_samples = profile->samples;
	size_t segment_cnt = 0;

	profile->samples = TABLE_OF(struct sample);
	table_for_each(struct sample, sample, &old_samples) {
		if (fate_of(how, sample->key.node) != NODE_KEPT)
			sample->call_cnt = sample->resume_cnt = 0;
		if (move_time(profile, how, nodes, sample->key.state, &sample->key.node))
			profile_add_sample(profile, sample);
	}
	vec_for_each(segment, &profile->timeline) {
		if (move_time(profile, how, nodes, segment->state, &segment->node))
			profile->timeline.items[segment_cnt++] = *segment;
	}
	profile->timeline.count = segment_cnt;
	table_for_each(struct thread, thread, &profile->threads)
		thread->last_node =
			nodes[thread->last_node] == GONE ? ROOT_NODE : nodes[thread->last_node];
	table_clear(&old_samples);
	free(nodes);
}

void reshape_by_line(struct profile *profile)
{
	uint32_t frame_cnt = profile->frames.count;
	uint32_t *frames = alloc_zeroed(frame_cnt, sizeof(*frames));

	for (uint32_t i = 0; i < frame_cnt; i++) {
		struct frame_key frame = profile_frame(profile, i)->key;
		struct function function = *profile_function(profile, frame.function);

		function.key.first_line = frame.line;
		frames[i] = profile_add_frame(profile, &function, frame.line);
	}
	reshape(profile, &(struct reshaping){ .frames = frames });
	free(frames);
}
