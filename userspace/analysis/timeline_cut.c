#include "analysis/timeline_cut.h"

#include "analysis/view.h"
#include "portable.h"
#include "profile/requests.h"

#include <string.h>

struct period timeline_cut_period(const struct profile *profile)
{
	uint64_t length_ns = profile->duration_ns;

	if (profile->window_cnt > 1) {
		vec_for_each(segment, &profile->timeline)
			length_ns = max_u64(length_ns, segment->start_ns + segment->duration_ns);
	}
	return (struct period){ profile->start_unix_ns,
				profile->start_unix_ns + min_u64(length_ns, PROFILE_MAX_SUM) };
}

bool timeline_cut_is_possible(const struct profile *profile)
{
	uint32_t full = string_pool_find(&profile->strings, "timeline_full");

	return profile->timeline.count && !(full && table_find(&profile->losses, &full));
}

uint64_t timeline_cut_unplaced_ns(const struct profile *profile)
{
	uint64_t placed_ns = 0;

	vec_for_each(segment, &profile->timeline)
		placed_ns += profile_segment_is_pause(profile, segment) ? 0 : segment->duration_ns;
	return excess_u64(view_sum_ns(&(struct view){ 0 }, profile), placed_ns);
}

void timeline_cut(struct profile *profile, struct period part)
{
	uint64_t from_ns = part.from_unix_ns - profile->start_unix_ns;
	uint64_t to_ns = part.to_unix_ns - profile->start_unix_ns;
	size_t kept_cnt = 0;

	table_clear(&profile->samples);
	table_clear(&profile->task_samples);
	vec_for_each(source, &profile->timeline) {
		struct segment segment = *source;
		uint64_t start_ns = max_u64(segment.start_ns, from_ns);
		uint64_t end_ns = min_u64(segment.start_ns + segment.duration_ns, to_ns);

		/* One that never had a length stays, since it parts two calls. */
		if (end_ns < start_ns || (end_ns == start_ns && segment.duration_ns))
			continue;
		segment.weight_ns = segment_weight_ns(source, from_ns, to_ns);
		segment.start_ns = start_ns - from_ns;
		segment.duration_ns = end_ns - start_ns;
		if (!profile_segment_is_pause(profile, &segment))
			profile_count_segment(profile, &segment, GC_GENERATION_UNKNOWN, 0);
		profile->timeline.items[kept_cnt++] = segment;
	}
	profile->timeline.count = kept_cnt;
	kept_cnt = 0;
	vec_for_each(reading, &profile->memory_readings) {
		if (reading->at_unix_ns >= part.from_unix_ns &&
		    reading->at_unix_ns <= part.to_unix_ns)
			profile->memory_readings.items[kept_cnt++] = *reading;
	}
	profile->memory_readings.count = kept_cnt;
	profile->start_unix_ns = part.from_unix_ns;
	profile->duration_ns = to_ns - from_ns;
}

static void keep_only_times(struct table *samples)
{
	table_for_each(struct sample, sample, samples)
		*sample =
			(struct sample){ sample->key,
					 sample->key.state == STATE_AWAITING ? 0 : sample->time_ns,
					 .weight_ns = sample->weight_ns };
}

void timeline_cut_drop_counts(struct profile *profile)
{
	profile_keep_requests(profile, NULL);
	profile->has_requests = false;
	keep_only_times(&profile->samples);
	keep_only_times(&profile->task_samples);
	table_for_each(struct thread, thread, &profile->threads) {
		thread->last_node = ROOT_NODE;
		thread->switch_cnt = 0;
		memset(thread->gc_pauses, 0, sizeof(thread->gc_pauses));
	}
}
