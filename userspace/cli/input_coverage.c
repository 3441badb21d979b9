#include "cli/input_coverage.h"

#include "cli/messages.h"
#include "formats/coverage.h"
#include "util/duration.h"
#include "util/text.h"

#include <string.h>

/* Less than this between two captures is taken for a correction of the clock. */
#define GAP_MIN_NS (100 * NS_PER_MS)
#define NAMED_MAX 3

static void add_note(struct profile *sum, char *text)
{
	profile_add_remark(sum, &sum->notes, text);
	vec_push(&sum->coverage.notes, text);
}

static int by_start(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return compare_numbers(a->from_unix_ns, b->from_unix_ns);
}

/* Returns how much time is in more than one of them. */
static uint64_t find_gaps(struct coverage *coverage, period_list *periods)
{
	struct period *whole = &coverage->period;
	uint64_t overlap_ns = 0;

	vec_sort(periods, by_start);
	whole->from_unix_ns = whole->to_unix_ns = periods->items[0].from_unix_ns;
	vec_for_each(period, periods) {
		uint64_t shared_ns = excess_u64(min_u64(whole->to_unix_ns, period->to_unix_ns),
						period->from_unix_ns);

		if (excess_u64(period->from_unix_ns, whole->to_unix_ns) >= GAP_MIN_NS)
			vec_push(&coverage->gaps,
				 (struct period){ whole->to_unix_ns, period->from_unix_ns });
		if (shared_ns >= GAP_MIN_NS)
			overlap_ns += shared_ns;
		whole->to_unix_ns = max_u64(whole->to_unix_ns, period->to_unix_ns);
	}
	return overlap_ns;
}

static uint64_t length_ns(const struct period *period)
{
	return period->to_unix_ns - period->from_unix_ns;
}

static void note_gaps(struct profile *sum)
{
	const period_list *gaps = &sum->coverage.gaps;
	const struct period *longest = gaps->items;
	uint64_t all_ns = 0;

	if (!gaps->count)
		return;
	vec_for_each(gap, gaps) {
		all_ns += length_ns(gap);
		if (length_ns(gap) > length_ns(longest))
			longest = gap;
	}
	add_note(sum, alloc_format("No capture has %s of the range, in %zu %s from %s to %s.",
				   duration_format(all_ns).text, gaps->count,
				   text_plural(gaps->count, "gap", "gaps. The longest is"),
				   moment_format(longest->from_unix_ns).text,
				   moment_format(longest->to_unix_ns).text));
}

static void note_unreadable(struct profile *sum, const struct sources *sources)
{
	size_t count = sources->unreadable_paths.count;
	struct failure names = { "" };

	for (size_t i = 0; i < count; i++) {
		const char *path = sources->unreadable_paths.items[i];

		vec_push(&sum->coverage.unreadable_paths, text_from_bytes(path, strlen(path)));
		if (i < NAMED_MAX)
			failure_set(&names, "%s%s%s", names.text, i ? ", " : "",
				    text_base_name(path));
	}
	if (count)
		add_note(sum, alloc_format("Left out %zu %s that can't be read: %s%s.", count,
					   text_plural(count, "capture", "captures"), names.text,
					   count > NAMED_MAX ? " and more" : ""));
}

static void note_left_out(struct profile *sum, size_t count, const char *why)
{
	if (count)
		add_note(sum, alloc_format("Left out %zu %s %s.", count,
					   text_plural(count, "capture", "captures"), why));
}

/* What was read may be more than was asked for, or lack the interval of the newest incident. */
static size_t count_incidents(const struct sources *sources, struct period asked,
			      struct period read)
{
	uint64_t from_unix_ns = min_u64(asked.from_unix_ns, read.from_unix_ns);
	uint64_t to_unix_ns = max_u64(asked.to_unix_ns, read.to_unix_ns);
	size_t count = 0;

	/* A name is rounded down. */
	vec_for_each(start_unix_ns, &sources->incident_starts_unix_ns)
		count += !*start_unix_ns ||
			 (*start_unix_ns + NS_PER_MS > from_unix_ns && *start_unix_ns < to_unix_ns);
	return count;
}

static void note_incidents(struct profile *sum, size_t count)
{
	if (count)
		add_note(sum,
			 alloc_format("%zu incident %s these captures, and %s not added. "
				      "'report --incidents' lists %s.",
				      count, text_plural(count, "file overlaps", "files overlap"),
				      text_plural(count, "was", "were"),
				      text_plural(count, "it", "them")));
}

void input_coverage_describe(struct profile *sum, period_list *periods,
			     const struct sources *sources, struct period asked)
{
	struct coverage *coverage = &sum->coverage;
	uint64_t overlap_ns = find_gaps(coverage, periods);

	coverage->capture_cnt = periods->count;
	note_gaps(sum);
	if (overlap_ns)
		add_note(sum, alloc_format("The captures overlap by %s. A process that is in two "
					   "at once is counted twice.",
					   duration_format(overlap_ns).text));
	note_unreadable(sum, sources);
	note_left_out(sum, sources->deleted_cnt, "deleted during the reading");
	note_incidents(sum, count_incidents(sources, asked, coverage->period));
	note_left_out(sum, sources->stranger_cnt,
		      "not named by the agent, whose time the others may have too");
	if (coverage->has_short_timeline)
		add_note(sum, alloc_string("A timeline filled up, so its capture was not cut."));
	if (coverage->is_cut && sum->kind == PROFILE_SAMPLED)
		add_note(sum,
			 alloc_format(
				 "The range was cut from the timeline, which has no counts of "
				 "samples, switches or GC pauses%s. Between long waits, its edges "
				 "are exact to a sampling period.",
				 sum->has_tasks ? ", and no time that tasks awaited" : ""));
	else if (coverage->is_cut)
		add_note(sum,
			 alloc_format("The range was cut from the timeline, which has no counts of "
				      "calls, switches or GC pauses%s. Its times include what "
				      "tracing added to each call.",
				      sum->has_tasks ? ", and no time that tasks awaited" : ""));
	if (coverage->unplaced_ns && sum->kind == PROFILE_TRACED)
		add_note(sum,
			 alloc_format(
				 "No range has the %s of this trace that its timeline lacks, such "
				 "as the interpreter's start and waits that began before tracing.",
				 duration_format(coverage->unplaced_ns).text));
}

void input_coverage_say(const struct profile *profile, const char *label)
{
	const char *colon = label ? ": " : "";

	if (!profile->coverage.capture_cnt)
		return;

	char *range = coverage_spell(&profile->coverage);

	say("%s%sread %s.", label ?: "", colon, range);
	vec_for_each(note, &profile->coverage.notes)
		say("%s%s%s", label ?: "", colon, *note);
	free(range);
}
