#include "analysis/task_view.h"

void task_view_apply(struct profile *profile)
{
	table_clear(&profile->samples);
	table_for_each(const struct sample, sample, &profile->task_samples) {
		if (sample->key.state != STATE_AWAITING)
			profile_add_sample(profile, sample);
	}
	vec_for_each(segment, &profile->timeline)
		segment->node = segment->task_node ?: segment->node;
}
