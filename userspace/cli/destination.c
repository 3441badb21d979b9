#include "cli/destination.h"

#include "cli/messages.h"
#include "util/text.h"

#include <time.h>
#include <unistd.h>

#define SUFFIX ".pvp"

struct content {
	const uint8_t *bytes; /* or NULL, for the part's */
	size_t size;
	struct part_file *part;
};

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

	char *real_path;
	bool is_reserved =
		output_reserve(&destination->stream, destination->path, &real_path, failure);

	destination->part = part_file_new(real_path);
	free(real_path);
	return is_reserved;
}

void destination_free(struct destination *destination)
{
	output_discard(&destination->stream);
	part_file_free(destination->part);
	free(destination->path);
}

static bool fill(struct output *output, struct content content, struct failure *failure)
{
	if (!content.bytes)
		return part_file_commit(content.part, output, failure);
	fwrite(content.bytes, 1, content.size, output->file);
	return output_commit(output, failure);
}

static bool write_new(struct destination *destination, const char *mark, struct content content,
		      struct failure *failure)
{
	for (;;) {
		char *path = find_free_name(destination->path, mark);
		struct output output;
		struct stat status;

		if (output_open_new(&output, path, failure) && fill(&output, content, failure)) {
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

static bool write_over(const char *path, enum replaceable replaceable, struct content content,
		       struct failure *failure)
{
	struct output output;

	return output_open(&output, path, (struct output_rules){ replaceable }, failure) &&
	       fill(&output, content, failure);
}

static bool write_capture(struct destination *destination, struct content content,
			  const char *fault, struct failure *failure)
{
	if (destination->stream.file)
		return fill(&destination->stream, content, failure);
	if (!destination->is_given)
		return write_new(destination, "", content, failure);
	if (!fault || !output_guard_is_capture(destination->path))
		return write_over(destination->path, fault ? REPLACE_NO_CAPTURE : REPLACE_CAPTURE,
				  content, failure);

	char *kept_path = alloc_string(destination->path);
	bool is_written = write_new(destination, ".failed", content, failure);

	if (is_written)
		say("%s, so %s still has the earlier capture. This recording is in %s.", fault,
		    kept_path, destination->path);
	free(kept_path);
	return is_written;
}

static bool rescue(struct content content)
{
	char *path;
	int fd = output_create_scratch(SUFFIX, &path);
	struct failure failure;
	bool is_saved = false;

	if (fd >= 0) {
		close(fd);
		is_saved = write_over(path, REPLACE_NO_CAPTURE, content, &failure);
		if (is_saved)
			say("the capture was saved as %s instead.", path);
		else
			unlink(path);
	}
	free(path);
	return is_saved;
}

bool destination_save(struct destination *destination, const uint8_t *bytes, size_t size,
		      const char *fault)
{
	struct content content = { bytes, size, destination->part };
	struct failure failure;
	bool is_written = write_capture(destination, content, fault, &failure);

	if (!is_written)
		say_failure(&failure);
	if (!is_written && !rescue(content))
		destination_say_part_is_left(destination);
	else if (content.part)
		part_file_remove(content.part);
	return is_written;
}

void destination_say_part_is_left(const struct destination *destination)
{
	const char *path = destination->part ? part_file_path(destination->part) : NULL;

	if (path)
		say("what could be written is in %s. Read it with: pitviper report %s", path, path);
}
