#include "cli/input_directory.h"

#include "util/moment.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#define AGENT_PREFIX "pitviper-"
#define INCIDENT_PREFIX "incident-"
#define STAMP "YYYYMMDDTHHMMSS.mmmZ"

static bool read_stamp(const char *at, uint64_t *out_unix_ns)
{
	if (strlen(at) < strlen(STAMP))
		return false;

	struct moment start;
	char spelled[32];

	snprintf(spelled, sizeof(spelled), "%.4s-%.2s-%.5s:%.2s:%.7s", at, at + 4, at + 6, at + 11,
		 at + 13);
	if (!moment_parse(spelled, &start))
		return false;
	*out_unix_ns = start.offset_ns;
	return true;
}

static bool read_start(const char *name, uint64_t *out_unix_ns)
{
	return strlen(name) == strlen(AGENT_PREFIX STAMP ".pvp") &&
	       text_starts_with(name, AGENT_PREFIX) &&
	       read_stamp(name + strlen(AGENT_PREFIX), out_unix_ns);
}

static char *join(const char *directory, const char *name)
{
	return alloc_format("%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/", name);
}

static void add_name(struct listing *listing, const char *directory, const char *name)
{
	struct listed_capture capture = { 0 };

	if (*name == '.' || !text_ends_with(name, ".pvp"))
		return;
	if (text_starts_with(name, INCIDENT_PREFIX)) {
		read_stamp(name + strlen(INCIDENT_PREFIX), &capture.start_unix_ns);
		capture.path = join(directory, name);
		vec_push(&listing->incidents, capture);
		return;
	}

	bool is_the_agents = read_start(name, &capture.start_unix_ns);

	if (is_the_agents && !listing->is_the_agents) {
		vec_for_each(stranger, &listing->captures)
			free(stranger->path);
		listing->stranger_cnt = listing->captures.count;
		listing->captures.count = 0;
		listing->is_the_agents = true;
	}
	if (is_the_agents != listing->is_the_agents) {
		listing->stranger_cnt++;
		return;
	}
	capture.path = join(directory, name);
	vec_push(&listing->captures, capture);
}

static int by_path(const void *left, const void *right)
{
	const struct listed_capture *a = left, *b = right;

	return strcmp(a->path, b->path);
}

bool input_directory_list(const char *path, bool wants_incidents, struct listing *out,
			  struct failure *failure)
{
	DIR *directory = opendir(path);
	int error = errno;

	*out = (struct listing){ 0 };
	if (directory) {
		for (const struct dirent *entry; errno = 0, entry = readdir(directory);)
			add_name(out, path, entry->d_name);
		error = errno;
		closedir(directory);
	}
	if (error)
		return fail(failure, "can't list %s: %s. %s", path, strerror(error),
			    error == EACCES ? "Captures are private to the user who recorded them."
					    : "Check the path.");
	vec_sort(&out->captures, by_path);
	if (out->captures.count || (wants_incidents && out->incidents.count))
		return true;
	if (out->incidents.count)
		return fail(failure,
			    "%s has only incidents, which may overlap. Name one of them, or list "
			    "them with 'report --incidents'.",
			    path);
	return fail(failure,
		    "%s is a directory with no captures (*.pvp). Check the path; an agent writes "
		    "its first when an interval ends.",
		    path);
}
