/* Encodes series as requests. Each has one profile, so that it is safe to send again. */
#pragma once

#include "agent/push_series.h"

/* It takes the bytes over. */
typedef void push_request_sink(void *context, uint64_t time_unix_ns, uint8_t *bytes, size_t size);

void push_request_encode(const struct profile *profile, const struct push_series_set *set,
			 push_request_sink *sink, void *context);
