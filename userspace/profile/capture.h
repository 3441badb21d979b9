/* The capture file: a header, then the zlib-compressed message of capture.proto. */
#pragma once

#include "profile/profile.h"
#include "util/input_stream.h"

/* A capture gets the oldest version that can hold it, so that older releases read what they can. */
#define CAPTURE_SAMPLED_VERSION 1
#define CAPTURE_TRACED_VERSION 2
#define CAPTURE_TASKS_VERSION 3
#define CAPTURE_INCIDENTS_VERSION 4
#define CAPTURE_NATIVE_VERSION 5
#define CAPTURE_FORMAT_VERSION 5
#define CAPTURE_MAX_BODY_BYTES (1ULL << 30)

/* Returns a whole file's contents for the caller to free, or NULL. */
uint8_t *capture_encode(const struct profile *profile, size_t *out_sz, struct failure *failure);
/* Whether it starts as a capture does and no text can. It stays unread. */
bool capture_is_next(struct input_stream *stream);
bool capture_has_magic(const void *start, size_t size);
/* Returns NULL if the input isn't a whole, valid capture. */
struct profile *capture_read(struct input_stream *stream, struct failure *failure);
