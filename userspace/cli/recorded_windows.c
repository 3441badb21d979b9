/*
 * Each chunk repeats its strings and stacks, so the windows of an ordinary service take many times
 * more room apart than joined. They are joined in memory, and saved as one chunk at the end. Where
 * little repeats, as with a thread for each request or with a timeline, joining would only make
 * memory grow. Then, or once the joined profile is large, the chunks themselves become the capture.
 */
#include "cli/recorded_windows.h"

#include "cli/state_totals.h"

#define JOINED_FREE_BYTES (4U << 20)
#define JOINED_MAX_BYTES (64U << 20)

static uint64_t estimate_memory_bytes(const struct profile *profile)
{
	const struct table *tables[] = { &profile->strings.entries, &profile->functions,
					 &profile->frames,	    &profile->nodes,
					 &profile->processes,	    &profile->labels,
					 &profile->threads,	    &profile->samples,
					 &profile->task_samples,    &profile->request_buckets,
					 &profile->allocations };
	uint64_t bytes = profile->strings.text_bytes +
			 profile->timeline.count * sizeof(struct segment) +
			 profile->memory_readings.count * sizeof(struct memory_event);

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		bytes += (uint64_t)tables[i]->count *
			 (tables[i]->entry_sz + 2 * sizeof(*tables[i]->buckets));
	return bytes;
}

static bool joining_pays(const struct recorded_windows *windows)
{
	uint64_t joined_bytes = estimate_memory_bytes(windows->joined);

	return joined_bytes <= JOINED_FREE_BYTES ||
	       (joined_bytes <= JOINED_MAX_BYTES && joined_bytes <= windows->break_even_bytes);
}

static void join(struct recorded_windows *windows, struct profile *window)
{
	if (!windows->joined) {
		windows->joined = window;
		return;
	}
	profile_append(windows->joined, window);
	profile_free(window);
}

void recorded_windows_add(struct recorded_windows *windows, struct profile *window)
{
	if (windows->totals || !windows->is_for_stream)
		part_file_append(windows->part, window);
	if (windows->totals) {
		state_totals_add(windows->totals, window);
		profile_free(window);
		return;
	}
	windows->break_even_bytes += estimate_memory_bytes(window) / (windows->joined ? 2 : 1);
	join(windows, window);
	if (joining_pays(windows))
		return;
	windows->totals = state_totals_new();
	state_totals_add(windows->totals, windows->joined);
	part_file_replace(windows->part, windows->joined);
	windows->joined = NULL;
}

struct profile *recorded_windows_finish(struct recorded_windows *windows, struct profile *last)
{
	if (windows->totals)
		recorded_windows_add(windows, last);
	else
		join(windows, last);
	return windows->joined;
}
