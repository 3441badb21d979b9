/* Clocks, and durations as people write them. */
#pragma once

#include "portable.h"

#include <stdint.h>

struct duration_text {
	char text[32];
};

/* The clock of bpf_ktime_get_ns(). */
uint64_t monotonic_ns(void);
uint64_t unix_ns(void);
uint64_t thread_cpu_ns(void);

/* Reads 30s, 1.5m, 200ms, 1h30m, or a bare number of seconds. It must be above zero. */
bool duration_parse(const char *text, uint64_t *out_ns);
bool duration_parse_or_zero(const char *text, uint64_t *out_ns);
struct duration_text duration_format(uint64_t time_ns);
