#include "analysis/memory_trend.h"

#include "portable.h"

#define STEADY_PART_CNT 4
#define STEADY_MIN_NS (2 * NS_PER_S)
#define STEADY_MIN_BYTES (4ULL << 20)
/* Of the whole rise, each part must have at least one in so many. */
#define STEADY_STEP_RATIO 10

/* It goes by each part's lowest reading, so one step, a spike or a saw's teeth are no growth. */
static bool grows_steadily(const struct memory_trend *trend)
{
	uint64_t floors[STEADY_PART_CNT] = { 0 };

	vec_for_each(reading, &trend->readings) {
		uint64_t *floor = &floors[trend_part_of(trend, reading, STEADY_PART_CNT)];

		*floor = min_u64(*floor ?: UINT64_MAX,
				 reading->anonymous_bytes + reading->shared_bytes);
	}

	uint64_t rise_bytes = excess_u64(floors[STEADY_PART_CNT - 1], floors[0]);
	bool is_steady = trend_span_ns(trend) >= STEADY_MIN_NS && rise_bytes >= STEADY_MIN_BYTES &&
			 trend_change_bytes(trend) > 0;

	for (int part = 1; part < STEADY_PART_CNT; part++)
		is_steady &= excess_u64(floors[part], floors[part - 1]) >=
			     rise_bytes / STEADY_STEP_RATIO;
	return is_steady;
}

static int earliest_first(const void *left, const void *right)
{
	return compare_numbers(((const struct memory_event *)left)->at_unix_ns,
			       ((const struct memory_event *)right)->at_unix_ns);
}

static int highest_first(const void *left, const void *right)
{
	const struct memory_trend *a = left, *b = right;

	return compare_numbers(b->peak_bytes, a->peak_bytes)
		       ?: compare_numbers(a->process, b->process);
}

memory_trends memory_trends_find(const struct profile *profile, uint64_t until_unix_ns)
{
	struct memory_trend *all = alloc_zeroed(profile->processes.count, sizeof(*all));
	memory_trends trends = { 0 };

	vec_for_each(reading, &profile->memory_readings) {
		struct memory_trend *trend = &all[reading->process];

		if (reading->at_unix_ns > until_unix_ns)
			continue;
		vec_push(&trend->readings, *reading);
		trend->peak_bytes = max_u64(max_u64(trend->peak_bytes, reading->peak_bytes),
					    reading_resident_bytes(reading));
	}
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		if (!all[i].readings.count)
			continue;
		vec_sort(&all[i].readings, earliest_first);
		all[i].process = i;
		all[i].grows_steadily = grows_steadily(&all[i]);
		vec_push(&trends, all[i]);
	}
	vec_sort(&trends, highest_first);
	free(all);
	return trends;
}

void memory_trends_free(memory_trends *trends)
{
	vec_for_each(trend, trends)
		free(trend->readings.items);
	free(trends->items);
}

const struct memory_trend *memory_trend_of(const memory_trends *trends, uint32_t process)
{
	vec_for_each(trend, trends) {
		if (trend->process == process)
			return trend;
	}
	return NULL;
}
