/* It drives inflate() itself, since gzread() can't tell how much of a pipe it has used. */
#include "util/input_stream.h"

#include "portable.h"
#include "util/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BUFFER_BYTES (128 * 1024)
#define GZIP_MAGIC "\x1f\x8b"
#define WINDOW_BITS_WITH_GZIP_HEADER (MAX_WBITS + 16)

struct input_stream {
	int fd;
	const char *name;
	uint64_t file_sz;
	uint64_t fetched_sz;
	z_stream zlib; /* its input is the unused part of the buffer, in a plain file too */
	bool is_gzipped;
	int status; /* zlib's; Z_ERRNO goes with `error` */
	int error;
	int peeked; /* a byte, or -1 */
	uint8_t buffer[BUFFER_BYTES];
};

/* Returns whether the buffer has so many bytes now. */
static bool fetch(struct input_stream *stream, size_t size)
{
	z_stream *zlib = &stream->zlib;

	while (zlib->avail_in < size) {
		zlib->next_in = memmove(stream->buffer, zlib->next_in, zlib->avail_in);

		ssize_t got = TEMP_FAILURE_RETRY(read(stream->fd, stream->buffer + zlib->avail_in,
						      BUFFER_BYTES - zlib->avail_in));

		if (got <= 0) {
			stream->status = got ? Z_ERRNO : Z_STREAM_END;
			stream->error = errno;
			return false;
		}
		zlib->avail_in += got;
		stream->fetched_sz += got;
	}
	return true;
}

static bool is_at_gzip_member(struct input_stream *stream)
{
	return fetch(stream, strlen(GZIP_MAGIC)) &&
	       !memcmp(stream->zlib.next_in, GZIP_MAGIC, strlen(GZIP_MAGIC));
}

struct input_stream *input_stream_open(const char *path)
{
	bool is_standard = !strcmp(path, "-");
	int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			     : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return NULL;

	struct input_stream *stream = alloc_zeroed(1, sizeof(*stream));

	stream->fd = fd;
	stream->name = is_standard ? "standard input" : path;
	stream->peeked = -1;
	stream->zlib.next_in = stream->buffer;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		stream->file_sz = status.st_size;
	stream->is_gzipped = is_at_gzip_member(stream);
	if (stream->is_gzipped &&
	    inflateInit2(&stream->zlib, WINDOW_BITS_WITH_GZIP_HEADER) != Z_OK) {
		input_stream_close(stream);
		errno = ENOMEM;
		return NULL;
	}
	return stream;
}

void input_stream_close(struct input_stream *stream)
{
	if (stream->is_gzipped)
		inflateEnd(&stream->zlib);
	close(stream->fd);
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

bool input_stream_is_gzipped(const struct input_stream *stream)
{
	return stream->is_gzipped;
}

uint64_t input_stream_stored_bytes(const struct input_stream *stream)
{
	return stream->fetched_sz - stream->zlib.avail_in;
}

/* These return the size that they gave, which is short only with a status other than Z_OK. */
static size_t copy_plain(struct input_stream *stream, uint8_t *out, size_t size)
{
	z_stream *zlib = &stream->zlib;
	size_t done = 0;

	while (done < size && (zlib->avail_in || (stream->status == Z_OK && fetch(stream, 1)))) {
		size_t part_sz = min_u64(size - done, zlib->avail_in);

		memcpy(out + done, zlib->next_in, part_sz);
		zlib->next_in += part_sz;
		zlib->avail_in -= part_sz;
		done += part_sz;
	}
	return done;
}

static size_t unpack(struct input_stream *stream, uint8_t *out, size_t size)
{
	z_stream *zlib = &stream->zlib;

	zlib->next_out = out;
	while (zlib->next_out < out + size && stream->status == Z_OK) {
		if (!fetch(stream, 1)) {
			stream->status = stream->status == Z_ERRNO ? Z_ERRNO : Z_BUF_ERROR;
			break;
		}
		zlib->avail_out = min_u64(out + size - zlib->next_out, UINT_MAX);
		stream->status = inflate(zlib, Z_NO_FLUSH);
		/* Files may have been joined. Whatever else follows is ignored, as by gzip. */
		if (stream->status == Z_STREAM_END && is_at_gzip_member(stream))
			stream->status = inflateReset(zlib);
	}
	return zlib->next_out - out;
}

static size_t take(struct input_stream *stream, uint8_t *out, size_t size)
{
	return (stream->is_gzipped ? unpack : copy_plain)(stream, out, size);
}

int input_stream_peek(struct input_stream *stream)
{
	uint8_t byte;

	if (stream->peeked < 0 && take(stream, &byte, 1))
		stream->peeked = byte;
	return stream->peeked;
}

ssize_t input_stream_read(struct input_stream *stream, void *buffer, size_t size,
			  struct failure *failure)
{
	size_t read_sz = 0;

	if (size && stream->peeked >= 0) {
		((uint8_t *)buffer)[read_sz++] = stream->peeked;
		stream->peeked = -1;
	}
	read_sz += take(stream, (uint8_t *)buffer + read_sz, size - read_sz);
	if (stream->status == Z_OK || stream->status == Z_STREAM_END)
		return (ssize_t)read_sz;
	if (stream->status == Z_ERRNO)
		failure_set(failure,
			    "can't read %s: %s. Name a capture or a file of collapsed stacks.",
			    stream->name, strerror(stream->error));
	else
		failure_set(failure, "%s is %s: gzip can't unpack all of it. Copy it again.",
			    stream->name, stream->status == Z_BUF_ERROR ? "cut short" : "damaged");
	return -1;
}
