#include "cli/output_guard.h"

#include "analysis/regex.h"
#include "profile/capture.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Collapsed stacks are known by their first line, which may have 1,024 frames. */
#define START_BYTES (256 << 10)
/*
 * Source code can begin in any way, so this lists how exports do: collapsed stacks, pprof inside
 * its gzip, OTLP, speedscope, Chrome's events, pstats, callgrind and the pages.
 */
#define EXPORT_PATTERN                                                                             \
	"\\A((process \\d|(?![^;\\n]*[\"'#=]|.*= )(?=.*[;:<\\[])).* \\d+\\n|\\n\\x04\\x08|"        \
	"\\n(?s:.{1,64})\\n\\x0cservice\\.name\\x12|"                                              \
	"\\{\"\\$schema\":|\\{\"traceEvents\":|\\{\\(\\x03|\\{0\\z|# callgrind format|<!DOCTYPE "  \
	"html>)"

enum content {
	CONTENT_CAPTURE,
	CONTENT_EXPORT,
	CONTENT_OTHER,
	CONTENT_UNREADABLE, /* errno says why */
};

static bool has_suffix_among(const char *path, const char *const *suffixes)
{
	const char *suffix = strrchr(path, '.');

	while (suffix && *suffixes && strcasecmp(suffix, *suffixes) != 0)
		suffixes++;
	return suffix && *suffixes;
}

static bool has_source_name(const char *path)
{
	return has_suffix_among(path, (const char *[]){ ".py", ".pyi", ".pyw", ".pyx", ".pxd",
							".pxi", ".ipynb", NULL });
}

static bool has_export_name(const char *path)
{
	return has_suffix_among(path, (const char *[]){ ".txt", ".out", ".folded", ".collapsed",
							".json", ".html", ".gz", ".pb", ".pprof",
							".prof", ".pstats", ".callgrind", NULL });
}

static bool reads_as_export(const char *start, size_t size)
{
	struct failure unused;
	struct regex *regex = regex_new(EXPORT_PATTERN, &unused);
	char *text = text_from_bytes(start, size);
	bool is_export = regex_finds(regex, text);

	free(text);
	regex_free(regex);
	return is_export;
}

/* Of a regular file. A gzipped capture is a capture too. */
static enum content find_content(const char *path)
{
	struct input_stream *stream = input_stream_open(path);
	struct failure unused;
	char start[START_BYTES];

	if (!stream)
		return CONTENT_UNREADABLE;

	ssize_t size = input_stream_read(stream, start, sizeof(start), &unused);

	input_stream_close(stream);
	if (size < 0)
		return CONTENT_OTHER;
	if (capture_has_magic(start, size))
		return CONTENT_CAPTURE;
	return reads_as_export(start, size) ? CONTENT_EXPORT : CONTENT_OTHER;
}

bool output_guard_is_capture(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       find_content(path) == CONTENT_CAPTURE;
}

static bool refuse(const char *given_path, const char *reason, struct failure *failure)
{
	return fail(failure, "won't replace %s: %s. Give -o another name, or move that file away.",
		    given_path, reason);
}

bool output_guard_check(const char *path, const char *given_path, enum replaceable replaceable,
			struct failure *failure)
{
	struct stat status;

	/* Any error but a missing file fails the write too, which then says why. */
	if (lstat(path, &status))
		return true;
	if (!S_ISREG(status.st_mode))
		return refuse(given_path, "it is not a regular file", failure);

	enum content content = find_content(path);

	if (content == CONTENT_UNREADABLE)
		return fail(failure,
			    "won't replace %s: it can't be read to see what it is (%s). Give -o "
			    "another name.",
			    given_path, strerror(errno));
	if (content == CONTENT_CAPTURE)
		return replaceable == REPLACE_CAPTURE ||
		       refuse(given_path, "it is a capture", failure);
	if (has_source_name(path) || has_source_name(given_path))
		return refuse(given_path, "it is source code", failure);
	if (!status.st_size)
		return true;
	if (replaceable != REPLACE_EXPORT)
		return refuse(given_path, "it is not a capture", failure);
	return content == CONTENT_EXPORT || has_export_name(path) ||
	       refuse(given_path, "it is not an export, and may be source code", failure);
}
