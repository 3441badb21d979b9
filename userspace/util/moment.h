/* Moments as people write them: a date and time, or an offset into something that lasts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum moment_base {
	MOMENT_NOT_GIVEN,
	MOMENT_AFTER_START,
	MOMENT_BEFORE_END,
	MOMENT_AFTER_EPOCH,
	MOMENT_AFTER_MIDNIGHT, /* in UTC */
};

struct moment {
	enum moment_base base;
	uint64_t offset_ns;
};

/* It has its start and not its end. */
struct period {
	uint64_t from_unix_ns;
	uint64_t to_unix_ns;
};

struct moment_text {
	char text[32];
};

/* Reads 90s, -10m, 12:03, or a date and a time. */
bool moment_parse(const char *text, struct moment *out);
/* An end that is not given is as far out as can be. */
struct period moment_resolve_range(struct moment from, struct moment to, struct period whole);
/* RFC 3339 in UTC, with milliseconds unless there are none. */
struct moment_text moment_format(uint64_t unix_ns);
