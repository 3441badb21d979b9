#include "util/input_stream.h"

#include "util/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BUFFER_BYTES (128 * 1024)

struct input_stream {
	gzFile file;
	const char *name;
	uint64_t file_sz;
};

struct input_stream *input_stream_open(const char *path)
{
	bool is_standard = !strcmp(path, "-");
	int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			     : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return NULL;

	struct input_stream *stream = alloc_zeroed(1, sizeof(*stream));

	stream->name = is_standard ? "standard input" : path;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		stream->file_sz = status.st_size;
	stream->file = gzdopen(fd, "rb");
	if (!stream->file) {
		close(fd);
		free(stream);
		errno = ENOMEM;
		return NULL;
	}
	gzbuffer(stream->file, BUFFER_BYTES);
	return stream;
}

void input_stream_close(struct input_stream *stream)
{
	gzclose(stream->file);
	free(stream);
}

const char *input_stream_name(const struct input_stream *stream)
{
	return stream->name;
}

uint64_t input_stream_file_size(const struct input_stream *stream)
{
	return stream->file_sz;
}

int input_stream_peek(struct input_stream *stream)
{
	int byte = gzgetc(stream->file);

	return byte < 0 ? byte : gzungetc(byte, stream->file);
}

ssize_t input_stream_read(struct input_stream *stream, void *buffer, size_t size,
			  struct failure *failure)
{
	size_t read_sz = gzfread(buffer, 1, size, stream->file);
	int status;
	/* zlib's message starts with its own name for the file. */
	const char *reason = strrchr(gzerror(stream->file, &status), ':');

	if (status == Z_OK)
		return (ssize_t)read_sz;
	if (status == Z_ERRNO && reason)
		failure_set(failure,
			    "can't read %s%s. Name a capture or a file of collapsed stacks.",
			    stream->name, reason);
	else
		failure_set(failure, "%s is %s: gzip can't unpack all of it. Copy it again.",
			    stream->name, status == Z_BUF_ERROR ? "cut short" : "damaged");
	return -1;
}
