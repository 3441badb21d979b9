#include "cli/destination.h"

#include "cli/messages.h"
#include "util/text.h"

#include <time.h>
#include <unistd.h>

#define SUFFIX ".pvp"

/* Returns the path with the mark before its suffix, and a number too if a file has that name. */
static char *find_free_name(const char *path, const char *mark)
{
	int stem_sz = (int)(strlen(path) - (text_ends_with(path, SUFFIX) ? strlen(SUFFIX) : 0));
	char *name = alloc_format("%.*s%s" SUFFIX, stem_sz, path, mark);
	struct stat status;

	for (int copy = 2; !lstat(name, &status); copy++) {
		free(name);
		name = alloc_format("%.*s%s-%d" SUFFIX, stem_sz, path, mark, copy);
	}
	return name;
}

char *destination_default_name(void)
{
	time_t now = time(NULL);
	struct tm parts;
	char stem[48];

	strftime(stem, sizeof(stem), "pitviper-%Y%m%d-%H%M%S", localtime_r(&now, &parts));
	return find_free_name(stem, "");
}

bool destination_reserve(struct destination *destination, const char *given_path,
			 struct failure *failure)
{
	*destination = (struct destination){
		.path = given_path ? alloc_string(given_path) : destination_default_name(),
		.is_given = given_path,
	};
	return output_reserve(&destination->stream, destination->path, failure);
}

void destination_free(struct destination *destination)
{
	output_discard(&destination->stream);
	free(destination->path);
}

static bool fill(struct output *output, const uint8_t *bytes, size_t size, struct failure *failure)
{
	fwrite(bytes, 1, size, output->file);
	return output_commit(output, failure);
}

static bool write_new(struct destination *destination, const char *mark, const uint8_t *bytes,
		      size_t size, struct failure *failure)
{
	for (;;) {
		char *path = find_free_name(destination->path, mark);
		struct output output;
		struct stat status;

		if (output_open_new(&output, path, failure) &&
		    fill(&output, bytes, size, failure)) {
			free(destination->path);
			destination->path = path;
			return true;
		}

		/* By another pitviper that was started, and has ended, at the same time. */
		bool was_taken = !lstat(path, &status);

		free(path);
		if (!was_taken)
			return false;
	}
}

static bool write_over(const char *path, enum replaceable replaceable, const uint8_t *bytes,
		       size_t size, struct failure *failure)
{
	struct output output;

	return output_open(&output, path, (struct output_rules){ replaceable }, failure) &&
	       fill(&output, bytes, size, failure);
}

static bool write_capture(struct destination *destination, const uint8_t *bytes, size_t size,
			  const char *fault, struct failure *failure)
{
	if (destination->stream.file)
		return fill(&destination->stream, bytes, size, failure);
	if (!destination->is_given)
		return write_new(destination, "", bytes, size, failure);
	if (!fault || !output_guard_is_capture(destination->path))
		return write_over(destination->path, fault ? REPLACE_NO_CAPTURE : REPLACE_CAPTURE,
				  bytes, size, failure);

	char *kept_path = alloc_string(destination->path);
	bool is_written = write_new(destination, ".failed", bytes, size, failure);

	if (is_written)
		say("%s, so %s still has the earlier capture. This recording is in %s.", fault,
		    kept_path, destination->path);
	free(kept_path);
	return is_written;
}

static void rescue(const uint8_t *bytes, size_t size)
{
	char *path;
	int fd = output_create_scratch(SUFFIX, &path);
	struct failure failure;

	if (fd >= 0) {
		close(fd);
		if (write_over(path, REPLACE_NO_CAPTURE, bytes, size, &failure))
			say("the capture was saved as %s instead.", path);
		else
			unlink(path);
	}
	free(path);
}

bool destination_save(struct destination *destination, const uint8_t *bytes, size_t size,
		      const char *fault)
{
	struct failure failure;

	if (write_capture(destination, bytes, size, fault, &failure))
		return true;
	say_failure(&failure);
	rescue(bytes, size);
	return false;
}
