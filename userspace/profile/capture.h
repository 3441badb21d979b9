/* The capture file: a header, then chunks, each a zlib-compressed message of capture.proto. */
#pragma once

#include "profile/profile.h"
#include "util/input_stream.h"

#define CAPTURE_FORMAT_VERSION 6
#define CAPTURE_MAX_BODY_BYTES (1ULL << 30)
#define CAPTURE_HEADER_BYTES 20
/* In place of the number of chunks, in a file that is still being written. */
#define CAPTURE_UNFINISHED 0

/* Returns a whole file's contents for the caller to free, or NULL. */
uint8_t *capture_encode(const struct profile *profile, size_t *out_sz, struct failure *failure);
/* For a file that is written in parts. Any number of such chunks may follow its header. */
void capture_encode_header(uint8_t out[CAPTURE_HEADER_BYTES], uint32_t chunk_cnt);
uint8_t *capture_encode_chunk(const struct profile *profile, size_t *out_sz,
			      struct failure *failure);

/* Whether it starts as a capture does and no text can. It stays unread. */
bool capture_is_next(struct input_stream *stream);
bool capture_has_magic(const void *start, size_t size);
/*
 * Returns NULL if the input isn't a whole, valid capture. An unfinished one is read up to its last
 * whole chunk, and gets a note.
 */
struct profile *capture_read(struct input_stream *stream, struct failure *failure);
