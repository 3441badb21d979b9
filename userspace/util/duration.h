/* Durations as people write them. */
#pragma once

#include "util/clock.h"

struct duration_text {
	char text[32];
};

/* Reads 30s, 1.5m, 200ms, 1h30m, or a bare number of seconds. It must be above zero. */
bool duration_parse(const char *text, uint64_t *out_ns);
bool duration_parse_or_zero(const char *text, uint64_t *out_ns);
struct duration_text duration_format(uint64_t time_ns);
