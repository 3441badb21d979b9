#include "analysis/task_view.h"

#include "analysis/reshape.h"

#include <string.h>

struct task_owner *task_view_find_owners(const struct profile *profile)
{
	struct task_owner *owners = alloc_zeroed(profile->nodes.count, sizeof(*owners));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		owners[node] = owners[profile_node(profile, node)->key.parent];
		if (profile_node_is_task(profile, node))
			owners[node] = (struct task_owner){ node };
		else if (profile_node_is_executor(profile, node))
			owners[node].is_in_executor = true;
	}
	return owners;
}

bool task_view_finds_tasks(const struct profile *profile)
{
	struct task_owner *owners = task_view_find_owners(profile);
	bool found = false;

	table_for_each(const struct sample, sample, &profile->task_samples)
		found |= owners[sample->key.node].task_node != ROOT_NODE ||
			 sample->key.state == STATE_AWAITING;
	free(owners);
	return found;
}

void task_view_apply(struct profile *profile)
{
	if (!profile->has_tasks)
		return;
	profile->is_by_task = true;
	table_clear(&profile->samples);
	table_for_each(const struct sample, sample, &profile->task_samples) {
		struct sample kept = *sample;

		kept.spawned_ns = 0;
		if (kept.key.state != STATE_AWAITING)
			profile_add_sample(profile, &kept);
	}
	vec_for_each(segment, &profile->timeline)
		segment->node = segment->task_node ?: segment->node;
}

static bool *find_nodes_above_tasks(const struct profile *profile)
{
	bool *is_above = alloc_zeroed(profile->nodes.count, sizeof(*is_above));

	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--)
		is_above[profile_node(profile, node)->key.parent] |=
			is_above[node] || profile_node_is_task(profile, node);
	return is_above;
}

void task_view_apply_task_clock(struct profile *profile)
{
	struct task_owner *owners = task_view_find_owners(profile);
	bool *is_above_task = find_nodes_above_tasks(profile);

	table_clear(&profile->samples);
	table_for_each(const struct sample, sample, &profile->task_samples) {
		struct sample kept = *sample;
		bool is_on_clock = task_owner_has_on_clock(owners[kept.key.node], kept.key.state);

		if (!is_on_clock)
			kept.time_ns = kept.sample_cnt = 0;
		/* Other calls outside tasks would only spoil the averages. */
		if (is_on_clock || is_above_task[kept.key.node])
			profile_add_sample(profile, &kept);
	}
	/* This clock chooses by stack, as a filter does. */
	profile->is_by_task = profile->is_filtered_by_stack = true;
	profile->filtered_states = (1U << SAMPLE_STATE_CNT) - 1;
	table_for_each(struct thread, thread, &profile->threads)
		memset(thread->gc_pauses, 0, sizeof(thread->gc_pauses));
	profile->timeline.count = 0;
	free(is_above_task);
	free(owners);
}

void task_view_detach(struct profile *profile)
{
	bool *are_roots = alloc_zeroed(profile->nodes.count, sizeof(*are_roots));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		are_roots[node] = profile_node_is_task(profile, node);
	reshape(profile, &(struct reshaping){ .are_roots = are_roots });
	free(are_roots);
}
