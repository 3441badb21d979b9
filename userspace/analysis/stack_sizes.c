#include "analysis/stack_sizes.h"

struct stack_sizes stack_sizes_of(const struct profile *profile, bool of_timeline)
{
	uint32_t *depths = alloc_zeroed(profile->nodes.count, sizeof(*depths));
	struct stack_sizes sizes = { of_timeline ? profile->timeline.count
						 : profile->samples.count };

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		depths[node] = depths[profile_node(profile, node)->key.parent] + 1;
	if (of_timeline) {
		vec_for_each(segment, &profile->timeline)
			sizes.frame_cnt += depths[segment->node];
	} else {
		table_for_each(const struct sample, sample, &profile->samples)
			sizes.frame_cnt += depths[sample->key.node];
	}
	free(depths);
	return sizes;
}
