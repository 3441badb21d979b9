#include "analysis/memory_view.h"

#include "analysis/application.h"
#include "analysis/memory_trend.h"
#include "portable.h"
#include "profile/requests.h"

void memory_view_apply(struct profile *profile, enum memory_measure measure)
{
	table_clear(&profile->samples);
	table_clear(&profile->task_samples);
	table_clear(&profile->estimated);
	profile_keep_requests(profile, NULL);
	profile->timeline.count = profile->incidents.count = profile->suppressed_firings.count = 0;
	profile->has_tasks = profile->has_requests = false;
	profile->is_scaled = profile->counts_samples = profile->counts_bytes = true;
	profile->memory_measure = measure;
	profile->clocks = CLOCKS_UNSTATED;
	profile->frame_sources = 0;
	profile_add_remark(profile, &profile->estimated, "bytes");
	table_for_each(struct thread, thread, &profile->threads)
		*thread = (struct thread){ thread->key, thread->name };
	table_for_each(const struct sample, source, &profile->allocations) {
		struct sample sample = *source;

		sample.time_ns = sample.bytes[measure];
		profile_add_sample(profile, &sample);
	}
}

static int most_first(const void *left, const void *right)
{
	const struct line_bytes *a = left, *b = right;

	return compare_numbers(b->bytes, a->bytes) ?: compare_numbers(a->key, b->key);
}

line_bytes_list memory_view_sum_lines(const struct profile *profile, const struct view *view,
				      const uint8_t *owners)
{
	uint32_t *frames = application_find_frames(profile, owners);
	struct table sums = TABLE_OF(struct line_bytes);
	line_bytes_list lines = { 0 };

	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->time_ns && view_has_sample(view, profile, sample))
			((struct line_bytes *)table_upsert(&sums, &frames[sample->key.node]))
				->bytes += sample->time_ns;
	}
	table_for_each(const struct line_bytes, line, &sums)
		vec_push(&lines, *line);
	vec_sort(&lines, most_first);
	table_clear(&sums);
	free(frames);
	return lines;
}

struct memory_coverage memory_view_coverage(const struct profile *profile, const struct view *view)
{
	uint64_t(*seen_bytes)[MEMORY_MEASURE_CNT] =
		alloc_zeroed(profile->processes.count, sizeof(*seen_bytes));
	memory_trends trends = memory_trends_find(profile, UINT64_MAX);
	struct memory_coverage coverage = { 0 };

	table_for_each(const struct sample, row, &profile->allocations) {
		for (int measure = 0; measure < MEMORY_MEASURE_CNT; measure++)
			seen_bytes[profile_thread(profile, row->key.thread)->key.process]
				  [measure] += row->bytes[measure];
	}
	vec_for_each(trend, &trends) {
		const struct memory_event *last = trend_last(trend);
		/* A process that has exited has no reading of its end, so only its peak can be
		 * compared. */
		bool has_exited = last->at_unix_ns < profile->start_unix_ns + profile->duration_ns;
		enum memory_measure measure = has_exited || profile->memory_measure == MEMORY_PEAK
						      ? MEMORY_PEAK
						      : MEMORY_LIVE;
		uint64_t end_bytes = measure == MEMORY_PEAK
					     ? excess_u64(trend->peak_bytes,
							  last->file_bytes + last->shared_bytes)
					     : last->anonymous_bytes;
		uint64_t growth_bytes = excess_u64(end_bytes, trend_first(trend)->anonymous_bytes);

		if (view->pid && view->pid != profile_process(profile, trend->process)->key.pid)
			continue;
		coverage.growth_bytes += growth_bytes;
		coverage.unseen_bytes +=
			excess_u64(growth_bytes, seen_bytes[trend->process][measure]);
	}
	memory_trends_free(&trends);
	free(seen_bytes);
	return coverage;
}
