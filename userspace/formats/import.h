/* Reads what other profilers write: collapsed stacks, pprof and speedscope files. */
#pragma once

#include "profile/profile.h"
#include "util/input_stream.h"

/* No sampler is that fast: it says that the figures are times. */
#define IMPORT_RATE_OF_MICROSECONDS 1000000

/* A rate, unless it is 0, turns counts of samples into times. Returns NULL on any bad line. */
struct profile *import_read(struct input_stream *stream, uint32_t rate_hz, struct failure *failure);
