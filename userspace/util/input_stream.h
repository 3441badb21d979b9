/* Reads a file or a pipe from start to end, and unpacks it on the way if it is gzipped. */
#pragma once

#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct input_stream;

/* "-" is standard input. Returns NULL, with errno set, if it can't be opened. */
struct input_stream *input_stream_open(const char *path);
void input_stream_close(struct input_stream *stream);

/* For messages. */
const char *input_stream_name(const struct input_stream *stream);
/* Of a regular file as it is stored; otherwise 0. */
uint64_t input_stream_file_size(const struct input_stream *stream);
bool input_stream_is_gzipped(const struct input_stream *stream);
/* How much of the input, as it is stored, has gone into what was read so far. */
uint64_t input_stream_stored_bytes(const struct input_stream *stream);
/* Returns the next byte and leaves it unread, or -1 at the end or on an error. */
int input_stream_peek(struct input_stream *stream);
/* Reads until the buffer is full or the input ends. Returns the size read, or -1. */
ssize_t input_stream_read(struct input_stream *stream, void *buffer, size_t size,
			  struct failure *failure);
