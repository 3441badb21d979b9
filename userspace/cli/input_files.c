#include "cli/input_files.h"

#include "analysis/view.h"
#include "cli/messages.h"
#include "formats/import.h"
#include "profile/capture.h"

#include <errno.h>

static struct profile *read_path(const char *path, uint32_t rate_hz, struct failure *failure)
{
	struct input_stream *stream = input_stream_open(path);

	if (!stream) {
		failure_set(failure, "can't open %s: %s. %s", path, strerror(errno),
			    errno == EACCES ? "A capture is private to the user who recorded it."
					    : "Check the path.");
		return NULL;
	}

	struct profile *profile = capture_is_next(stream) ? capture_read(stream, failure)
							  : import_read(stream, rate_hz, failure);

	if (profile && rate_hz && rate_hz != IMPORT_RATE_OF_MICROSECONDS &&
	    profile->sample_hz != rate_hz)
		say("warning: %s has times, so --rate doesn't apply to it.",
		    input_stream_name(stream));
	input_stream_close(stream);
	return profile;
}

struct input_nature input_nature_of(const struct profile *profile, const char *path)
{
	return (struct input_nature){ path, profile->kind, profile->clocks, profile->counts_samples,
				      profile_has_only_task_time(profile) };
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
		return fail(
			failure, form, verb, a.path, kinds[a.kind], b.path, kinds[b.kind],
			"collapsed stacks lack some of a capture's states and counts. Make both "
			"in the same way");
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
};

static bool merge_path(struct merging *merging, const char *path, uint32_t rate_hz,
		       struct failure *failure)
{
	struct profile *next = read_path(path, rate_hz, failure);

	if (!next)
		return false;

	struct input_nature nature = input_nature_of(next, path);

	merging->sum_ns += view_sum_ns(&(struct view){ 0 }, next);
	table_for_each(const struct sample, sample, &next->task_samples)
		merging->sum_ns += sample->time_ns + sample->spawned_ns;
	if (!merging->profile) {
		merging->profile = next;
		merging->nature = nature;
		return true;
	}

	bool adds_up =
		input_check_alike(merging->nature, nature, "add up", failure) &&
		(merging->sum_ns <= PROFILE_MAX_SUM ||
		 fail(failure, "with %s, the sum is impossibly large. Read it alone.", path));

	if (adds_up)
		profile_merge(merging->profile, next);
	if (merging->nature.clocks == CLOCKS_UNSTATED)
		merging->nature = nature;
	profile_free(next);
	return adds_up;
}

struct profile *input_files_read(const struct operands *paths, uint32_t rate_hz,
				 struct failure *failure)
{
	struct merging merging = { 0 };

	for (int i = 0; i < paths->count; i++) {
		if (!merge_path(&merging, paths->words[i], rate_hz, failure)) {
			profile_free(merging.profile);
			return NULL;
		}
	}
	return merging.profile;
}
