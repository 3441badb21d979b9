#include "cli/input_files.h"

#include "analysis/timeline_cut.h"
#include "analysis/view.h"
#include "cli/input_coverage.h"
#include "cli/input_sources.h"
#include "portable.h"
#include "util/duration.h"

/* Intervals are never quite even, and the edge of a range must not bring in a whole one more. */
#define SLIVER_PERCENT 1

struct input_nature input_nature_of(const struct profile *profile, const char *path)
{
	return (struct input_nature){ path,
				      profile->kind,
				      profile->clocks,
				      profile->counts_samples,
				      profile_has_only_task_time(profile),
				      profile->has_scaled_counts };
}

bool input_check_alike(struct input_nature a, struct input_nature b, const char *verb,
		       struct failure *failure)
{
	static const char *const kinds[] = { [PROFILE_SAMPLED] = "is sampled",
					     [PROFILE_TRACED] = "is traced",
					     [PROFILE_IMPORTED] = "is imported" };
	static const char *const clocks[] = { [CLOCKS_BOTH] = "has CPU and wall time",
					      [CLOCKS_CPU_ONLY] = "has only CPU time",
					      [CLOCKS_WALL_ONLY] = "has only wall time" };
	static const char *const units[] = { "has times", "has counts of samples" };
	static const char *const counts[] = { "has whole counts", "has fractions" };
	static const char *const owners[] = { "has threads' time", "has only task time" };
	static const char form[] = "can't %s %s, which %s, and %s, which %s: %s.";

	if (a.kind != b.kind && (a.kind == PROFILE_TRACED || b.kind == PROFILE_TRACED)) {
		const struct input_nature *other = a.kind == PROFILE_TRACED ? &b : &a;

		return fail(failure, form, verb, (other == &a ? b : a).path, kinds[PROFILE_TRACED],
			    other->path, kinds[other->kind],
			    "tracing changes the times, and only it counts calls. Make both in the "
			    "same way");
	}
	if (a.counts_samples != b.counts_samples)
		return fail(failure, form, verb, a.path, units[a.counts_samples], b.path,
			    units[b.counts_samples],
			    a.kind == b.kind ? "a count has no length. Give its samples per second "
					       "with --rate"
					     : "a count has no length. Make both in the same way");
	if (a.kind != b.kind)
		return fail(failure, form, verb, a.path, kinds[a.kind], b.path, kinds[b.kind],
			    "an import lacks some of a capture's states and counts. Make both "
			    "in the same way");
	if (a.has_scaled_counts != b.has_scaled_counts)
		return fail(failure, form, verb, a.path, counts[a.has_scaled_counts], b.path,
			    counts[b.has_scaled_counts],
			    "fractions are kept in thousandths. Give their samples per second with "
			    "--rate");
	if (a.has_only_task_time != b.has_only_task_time)
		return fail(failure, form, verb, a.path, owners[a.has_only_task_time], b.path,
			    owners[b.has_only_task_time],
			    "tasks overlap. Make both on the same clock");
	return a.clocks == b.clocks || a.clocks == CLOCKS_UNSTATED || b.clocks == CLOCKS_UNSTATED ||
	       fail(failure, form, verb, a.path, clocks[a.clocks], b.path, clocks[b.clocks],
		    "they don't count waits alike. Make both on the same clock");
}

struct merging {
	struct profile *profile;
	struct input_nature nature; /* of the first file, or the first that states its clock */
	uint64_t sum_ns;
	uint64_t figure_sums[2]; /* of the files without tasks, and with */
	struct sources sources;
	bool has_range;
	struct period whole; /* only with a range */
	struct period range;
	period_list periods; /* of what is in the sum */
	struct coverage coverage;
	uint64_t first_call_ns; /* in the last timeline that was cut */
};

/* So that no figure wraps, and the sum can be saved and read again. */
static bool sum_fits(const struct merging *merging)
{
	uint64_t plain = merging->figure_sums[false], with_tasks = merging->figure_sums[true];

	/* Beside files with tasks, the others' samples are kept twice. */
	return merging->sum_ns <= PROFILE_MAX_SUM && plain <= PROFILE_MAX_SUM &&
	       with_tasks + (with_tasks ? 2 * plain : plain) <= PROFILE_MAX_SUM;
}

/* Takes the profile. */
static bool add_up(struct merging *merging, struct profile *next, const char *path,
		   struct failure *failure)
{
	struct input_nature nature = input_nature_of(next, path);

	merging->sum_ns += view_sum_ns(&(struct view){ 0 }, next);
	table_for_each(const struct sample, sample, &next->task_samples)
		merging->sum_ns += sample->time_ns + sample->spawned_ns;
	merging->figure_sums[next->has_tasks] += next->figure_sum;
	if (!merging->profile) {
		merging->profile = next;
		merging->nature = nature;
		return true;
	}

	bool adds_up =
		input_check_alike(merging->nature, nature, "add up", failure) &&
		(sum_fits(merging) ||
		 fail(failure, "with %s, the sum is impossibly large. Read it alone.", path));

	if (adds_up)
		profile_merge(merging->profile, next);
	if (merging->nature.clocks == CLOCKS_UNSTATED)
		merging->nature = nature;
	profile_free(next);
	return adds_up;
}

static struct period common_part(struct period a, struct period b)
{
	return (struct period){ max_u64(a.from_unix_ns, b.from_unix_ns),
				min_u64(a.to_unix_ns, b.to_unix_ns) };
}

static uint64_t length_ns(struct period period)
{
	return excess_u64(period.to_unix_ns, period.from_unix_ns);
}

/* Returns whether any of the profile is wanted, and leaves in `period` what is. */
static bool fit_to_range(struct merging *merging, struct profile *profile, struct period *period)
{
	struct period part = common_part(*period, merging->range);
	uint64_t shorter_ns =
		min_u64(length_ns(*period), length_ns(common_part(merging->range, merging->whole)));

	if (!length_ns(part) || length_ns(part) == length_ns(*period))
		return length_ns(part);
	if (timeline_cut_is_possible(profile)) {
		merging->first_call_ns = profile->timeline.items[0].start_ns;
		merging->coverage.unplaced_ns += timeline_cut_unplaced_ns(profile);
		timeline_cut(profile, part);
		profile->ends_command = false;
		*period = part;
		merging->coverage.is_cut = true;
		return true;
	}
	if (length_ns(part) < shorter_ns / 100 * SLIVER_PERCENT)
		return false;
	if (profile->timeline.count)
		merging->coverage.has_short_timeline = true;
	return true;
}

static bool merge_source(struct merging *merging, struct source *source, struct failure *failure)
{
	struct profile *next;

	if (merging->has_range && !length_ns(common_part(source->bounds, merging->range)))
		return true;
	if (!sources_read(&merging->sources, source, &next, failure))
		return false;
	if (!next)
		return true;

	struct period period = timeline_cut_period(next);

	if (merging->has_range && !fit_to_range(merging, next, &period)) {
		profile_free(next);
		return true;
	}
	merging->coverage.lacks_a_timeline |= !next->timeline.count;
	vec_push(&merging->periods, period);
	return add_up(merging, next, source->path, failure);
}

static bool fail_empty_range(const struct merging *merging, struct failure *failure)
{
	struct period range = merging->range, whole = merging->whole;
	struct failure fault;

	if (range.to_unix_ns == UINT64_MAX)
		failure_set(&fault, "nothing was recorded after %s",
			    moment_format(range.from_unix_ns).text);
	else if (!range.from_unix_ns)
		failure_set(&fault, "nothing was recorded before %s",
			    moment_format(range.to_unix_ns).text);
	else
		failure_set(&fault,
			    length_ns(range) ? "no readable capture has any time from %s to %s"
					     : "--from (%s) is not before --to (%s)",
			    moment_format(range.from_unix_ns).text,
			    moment_format(range.to_unix_ns).text);
	return fail(failure, "%s. The input runs from %s to %s%s. Choose another range.",
		    fault.text, moment_format(whole.from_unix_ns).text,
		    moment_format(whole.to_unix_ns).text,
		    length_ns(common_part(range, whole)) ? ", with a gap there" : "");
}

static bool settle_range(struct merging *merging, const struct input_choice *choice,
			 struct failure *failure)
{
	if (!sources_find_period(&merging->sources, &merging->whole, failure))
		return false;
	merging->range = moment_resolve_range(choice->from, choice->to, merging->whole);
	return true;
}

static bool merge_sources(struct merging *merging, struct failure *failure)
{
	vec_for_each(source, &merging->sources.all) {
		if (!merge_source(merging, source, failure))
			return false;
	}
	if (!merging->profile)
		return merging->has_range ? fail_empty_range(merging, failure)
					  : sources_fail_unread(&merging->sources, failure);
	if (merging->coverage.is_cut && !merging->sum_ns)
		return fail(failure,
			    "the timeline has nothing in that range. Its first %s is %s after the "
			    "start, in %s of %s. Choose another range.",
			    merging->profile->kind == PROFILE_TRACED ? "call" : "thread",
			    duration_format(merging->first_call_ns).text,
			    duration_format(length_ns(merging->whole)).text,
			    merging->profile->kind == PROFILE_TRACED ? "tracing" : "recording");
	if (merging->coverage.is_cut)
		timeline_cut_drop_counts(merging->profile);
	merging->profile->coverage = merging->coverage;
	if (merging->has_range || merging->sources.has_directory)
		input_coverage_describe(merging->profile, &merging->periods, &merging->sources,
					merging->range);
	return true;
}

struct profile *input_files_read(const struct operands *paths, const struct input_choice *choice,
				 struct failure *failure)
{
	struct merging merging = { .sources.rate_hz = choice->rate_hz,
				   .range = { 0, UINT64_MAX },
				   .has_range = choice->from.base || choice->to.base };
	bool is_read = sources_find(&merging.sources, paths, failure) &&
		       (!merging.has_range || settle_range(&merging, choice, failure)) &&
		       merge_sources(&merging, failure);

	sources_free(&merging.sources);
	free(merging.periods.items);
	if (is_read)
		return merging.profile;
	profile_free(merging.profile);
	return NULL;
}
