#include "cli/output_guard.h"

#include "analysis/regex.h"
#include "portable.h"
#include "profile/capture.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define START_BYTES 4096
#define COMMENTS_MAX_BYTES (256 << 10)
/* No format that pitviper exports has such a line near its start. */
#define SOURCE_PATTERN                                                                             \
	"(?m)\\A#!|^\\x{feff}?(import \\w|from [\\w.]+ import\\b|(async )?def \\w+\\(|"            \
	"class \\w+[(:]|[A-Za-z_][\\w.]*(\\(.*[(),:]$| = )|\"\"\"|''')"

enum content {
	CONTENT_CAPTURE,
	CONTENT_SOURCE,
	CONTENT_OTHER,
	CONTENT_UNREADABLE, /* errno says why */
};

static bool has_source_name(const char *path)
{
	static const char *const suffixes[] = { ".py",	".pyi", ".pyw",	 ".pyx",
						".pxd", ".pxi", ".ipynb" };
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < ARRAY_LEN(suffixes); i++) {
		if (!strcasecmp(suffix, suffixes[i]))
			return true;
	}
	return false;
}

/* A licence may come before any code. */
static size_t measure_opening_comments(const char *start, size_t size)
{
	size_t length = 0;

	for (const char *end; length < size && strchr("#\r\n", start[length]) && start[length] &&
			      (end = memchr(start + length, '\n', size - length));)
		length = end + 1 - start;
	return length;
}

static bool reads_as_source(const char *start, size_t size)
{
	size = min_u64(size, measure_opening_comments(start, size) + START_BYTES);

	struct failure unused;
	struct regex *regex = regex_new(SOURCE_PATTERN, &unused);
	char *text = text_from_bytes(start, size);
	bool is_source = regex_finds(regex, text);

	free(text);
	regex_free(regex);
	return is_source;
}

/* Of a regular file. A gzipped capture is a capture too. */
static enum content find_content(const char *path)
{
	struct input_stream *stream = input_stream_open(path);
	struct failure unused;
	char start[COMMENTS_MAX_BYTES + START_BYTES];

	if (!stream)
		return CONTENT_UNREADABLE;

	ssize_t size = input_stream_read(stream, start, sizeof(start), &unused);

	input_stream_close(stream);
	if (size < 0)
		return CONTENT_OTHER;
	if (capture_has_magic(start, size))
		return CONTENT_CAPTURE;
	return reads_as_source(start, size) ? CONTENT_SOURCE : CONTENT_OTHER;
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
	if (content == CONTENT_SOURCE || has_source_name(path) || has_source_name(given_path))
		return refuse(given_path, "it is source code", failure);
	return !status.st_size || replaceable == REPLACE_EXPORT ||
	       refuse(given_path, "it is not a capture", failure);
}
