#include "cli/input_sources.h"

#include "analysis/timeline_cut.h"
#include "cli/input_directory.h"
#include "cli/messages.h"
#include "cli/part_file.h"
#include "formats/import.h"
#include "portable.h"
#include "profile/capture.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define WARNINGS_MAX 20

static const struct period ALL_TIME = { 0, UINT64_MAX };

static bool add_directory(struct sources *sources, const char *path, struct failure *failure)
{
	struct listing listing;
	bool is_listed = input_directory_list(path, sources->wants_incidents, &listing, failure);

	for (size_t i = 0; i < listing.captures.count; i++) {
		const struct listed_capture *capture = &listing.captures.items[i];
		struct source source = { capture->path, true, listing.is_the_agents,
					 .bounds = ALL_TIME };

		/* One ends before the next starts, and a name is rounded down. */
		source.bounds.from_unix_ns = capture->start_unix_ns;
		if (source.is_dated && i + 1 < listing.captures.count)
			source.bounds.to_unix_ns = capture[1].start_unix_ns + NS_PER_MS;
		vec_push(&sources->all, source);
	}
	sources->has_directory = true;
	vec_for_each(incident, &listing.incidents) {
		vec_push(&sources->incident_starts_unix_ns, incident->start_unix_ns);
		if (sources->wants_incidents)
			vec_push(&sources->all,
				 (struct source){ incident->path, true, .is_incident = true,
						  .bounds = ALL_TIME });
		else
			free(incident->path);
	}
	free(listing.incidents.items);
	sources->stranger_cnt += listing.stranger_cnt;
	free(listing.captures.items);
	return is_listed;
}

bool sources_find(struct sources *sources, const struct operands *paths, struct failure *failure)
{
	for (int i = 0; i < paths->count; i++) {
		const char *path = paths->words[i];
		struct stat status;

		if (!strcmp(path, "-") || stat(path, &status) || !S_ISDIR(status.st_mode))
			vec_push(&sources->all,
				 (struct source){ alloc_string(path), .bounds = ALL_TIME });
		else if (!add_directory(sources, path, failure))
			return false;
	}
	return true;
}

static void explain_unopened(const char *path, struct failure *failure)
{
	int error = errno;
	char *part_path = alloc_format("%s" PART_FILE_SUFFIX, path);
	struct stat status;

	if (error == ENOENT && !stat(part_path, &status))
		failure_set(failure,
			    "can't open %s: its recording was killed, or is still running. Read "
			    "what it has so far from %s.",
			    path, part_path);
	else if (error == ENOENT && text_ends_with(path, PART_FILE_SUFFIX))
		failure_set(failure,
			    "can't open %s: %s. A recording first writes it after 4 s, and removes "
			    "it once the capture is saved. Check the path, or read the capture.",
			    path, strerror(error));
	else
		failure_set(failure, "can't open %s: %s. %s", path, strerror(error),
			    error == EACCES ? "A capture is private to the user who recorded it."
					    : "Check the path.");
	free(part_path);
}

static struct profile *decode(const struct source *source, uint32_t rate_hz,
			      struct failure *failure)
{
	struct input_stream *stream = input_stream_open(source->path);

	if (!stream) {
		explain_unopened(source->path, failure);
		return NULL;
	}

	struct profile *profile = source->is_listed || capture_is_next(stream)
					  ? capture_read(stream, failure)
					  : import_read(stream, rate_hz, failure);

	if (profile && !source->is_listed && rate_hz && rate_hz != IMPORT_RATE_OF_MICROSECONDS &&
	    profile->sample_hz != rate_hz)
		say("warning: %s has times, so --rate doesn't apply to it.",
		    input_stream_name(stream));
	input_stream_close(stream);
	return profile;
}

static struct profile *read_listed(struct sources *sources, const struct source *source)
{
	struct profile *profile = NULL;
	struct failure fault;
	struct stat status;

	/* Opening a named pipe would wait for ever. */
	if (!stat(source->path, &status) && !S_ISREG(status.st_mode))
		failure_set(&fault, "%s is not a regular file. Move it away.", source->path);
	else
		profile = decode(source, sources->rate_hz, &fault);
	if (profile)
		return profile;
	if (lstat(source->path, &status) && errno == ENOENT) {
		sources->deleted_cnt++;
		return NULL;
	}
	vec_push(&sources->unreadable_paths, source->path);
	if (sources->unreadable_paths.count <= WARNINGS_MAX)
		say("warning: left out a capture: %s", fault.text);
	if (sources->unreadable_paths.count == WARNINGS_MAX + 1)
		say("warning: more captures can't be read. 'report --json' lists them all.");
	return NULL;
}

bool sources_read(struct sources *sources, struct source *source, struct profile **out,
		  struct failure *failure)
{
	*out = source->unread;
	source->unread = NULL;
	if (!*out && !source->has_failed)
		*out = source->is_listed ? read_listed(sources, source)
					 : decode(source, sources->rate_hz, failure);
	source->has_failed = !*out;
	return *out || source->is_listed;
}

static bool widen_period(struct sources *sources, struct source *source, struct period *period,
			 struct failure *failure)
{
	struct profile *profile;

	if (!sources_read(sources, source, &profile, failure))
		return false;
	if (!profile)
		return true;

	bool is_imported = profile->kind == PROFILE_IMPORTED;

	source->bounds = timeline_cut_period(profile);
	period->from_unix_ns = min_u64(period->from_unix_ns, source->bounds.from_unix_ns);
	period->to_unix_ns = max_u64(period->to_unix_ns, source->bounds.to_unix_ns);
	if (source->is_listed)
		profile_free(profile);
	else
		source->unread = profile;
	return !is_imported ||
	       fail(failure,
		    "--from and --to need captures: %s is an import, whose stacks don't say when "
		    "they ran. Leave out the range.",
		    source->path);
}

bool sources_find_period(struct sources *sources, struct period *out, struct failure *failure)
{
	*out = (struct period){ UINT64_MAX, 0 };
	vec_for_each(source, &sources->all) {
		if ((!source->is_dated || source->bounds.from_unix_ns < out->from_unix_ns) &&
		    !widen_period(sources, source, out, failure))
			return false;
	}
	for (size_t i = sources->all.count; i--;) {
		struct source *source = &sources->all.items[i];

		if (source->bounds.to_unix_ns > out->to_unix_ns &&
		    !widen_period(sources, source, out, failure))
			return false;
	}
	return out->from_unix_ns <= out->to_unix_ns || sources_fail_unread(sources, failure);
}

bool sources_fail_unread(const struct sources *sources, struct failure *failure)
{
	return fail(failure, "none of the captures could be read. %s",
		    sources->unreadable_paths.count
			    ? "The warnings above say why."
			    : "They were deleted meanwhile: give the agent a longer --keep.");
}

void sources_free(struct sources *sources)
{
	vec_for_each(source, &sources->all) {
		free(source->path);
		profile_free(source->unread);
	}
	free(sources->all.items);
	free(sources->incident_starts_unix_ns.items);
	free(sources->unreadable_paths.items);
}
