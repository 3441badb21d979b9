#include "util/moment.h"

#include "util/duration.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Nanoseconds since 1970 fit in a signed 64-bit integer until 2262. */
#define LAST_YEAR 2261

/* In the shape, 0 stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
	for (; *shape; shape++, text++) {
		if (*shape == '0' ? !isdigit((unsigned char)*text) : *text != *shape)
			return false;
	}
	return true;
}

static int number_at(const char *digits)
{
	return (int)strtol(digits, NULL, 10);
}

static bool parse_zone(const char *text, int *out_ahead_s)
{
	*out_ahead_s = 0;
	if (!strcasecmp(text, "Z"))
		return true;
	if ((!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) || text[strlen("+00:00")])
		return false;

	int hours = number_at(text + 1), minutes = number_at(text + 4);

	*out_ahead_s = (*text == '-' ? -60 : 60) * (60 * hours + minutes);
	return hours < 24 && minutes < 60;
}

static bool parse_date_and_time(const char *text, uint64_t *out_unix_ns)
{
	if (!has_shape(text, "0000-00-00") || !text[10] || !strchr("Tt ", text[10]) ||
	    !has_shape(text + 11, "00:00:00"))
		return false;

	struct tm given = { .tm_year = number_at(text) - 1900,
			    .tm_mon = number_at(text + 5) - 1,
			    .tm_mday = number_at(text + 8),
			    .tm_hour = number_at(text + 11),
			    .tm_min = number_at(text + 14) };
	struct tm normal = given;
	int second = number_at(text + 17), ahead_s;
	int64_t unix_s = timegm(&normal) + second;
	uint64_t fraction_ns = 0, digit_ns = NS_PER_S;
	const char *at = text + 19;

	if (has_shape(at, ".0")) {
		for (at++; isdigit((unsigned char)*at); at++) {
			digit_ns /= 10;
			fraction_ns += (*at - '0') * digit_ns;
		}
	}
	/* timegm() takes the 30th of February for a day in March. A leap second is 60. */
	if (normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday ||
	    normal.tm_hour != given.tm_hour || second > 60 || given.tm_year > LAST_YEAR - 1900 ||
	    !parse_zone(at, &ahead_s) || unix_s < ahead_s)
		return false;
	*out_unix_ns = (unix_s - ahead_s) * NS_PER_S + fraction_ns;
	return true;
}

bool moment_parse(const char *text, struct moment *out)
{
	out->base = MOMENT_AFTER_EPOCH;
	if (parse_date_and_time(text, &out->offset_ns))
		return true;
	out->base = *text == '-' ? MOMENT_BEFORE_END : MOMENT_AFTER_START;
	return duration_parse_or_zero(text + (*text == '-' || *text == '+'), &out->offset_ns);
}

uint64_t moment_resolve_unix_ns(struct moment moment, struct period whole)
{
	if (moment.base == MOMENT_BEFORE_END)
		return excess_u64(whole.to_unix_ns, moment.offset_ns);
	return moment.offset_ns + (moment.base == MOMENT_AFTER_START ? whole.from_unix_ns : 0);
}

struct moment_text moment_format(uint64_t unix_ns)
{
	time_t unix_s = (time_t)(unix_ns / NS_PER_S);
	unsigned int part_ms = unix_ns % NS_PER_S / NS_PER_MS;
	struct moment_text out = { "" };
	struct tm parts;
	size_t size = gmtime_r(&unix_s, &parts)
			      ? strftime(out.text, sizeof(out.text), "%FT%T", &parts)
			      : 0;

	snprintf(out.text + size, sizeof(out.text) - size, part_ms ? ".%03uZ" : "Z", part_ms);
	return out;
}
