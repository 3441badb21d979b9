#include "util/moment.h"

#include "util/duration.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Nanoseconds since 1970 fit in a signed 64-bit integer until 2262. */
#define LAST_YEAR 2261
#define DAY_NS (NS_PER_S * 24 * 3600)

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

/* With none, it is UTC, in which reports print their times. */
static bool parse_zone(const char *text, int *out_ahead_s)
{
	*out_ahead_s = 0;
	text += *text == ' ';
	if (!*text || !strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
		return true;
	if ((!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) || text[strlen("+00:00")])
		return false;

	int hours = number_at(text + 1), minutes = number_at(text + 4);

	*out_ahead_s = (*text == '-' ? -60 : 60) * (60 * hours + minutes);
	return hours < 24 && minutes < 60;
}

/* Gives the time from midnight in UTC, which a zone can take outside the day. */
static bool parse_time_of_day(const char *text, int64_t *out_ns)
{
	if (!has_shape(text, "00:00") && !has_shape(text, "0:00"))
		return false;

	const char *at = strchr(text, ':');
	int hour = number_at(text), minute = number_at(at + 1), second = 0, ahead_s;
	int64_t fraction_ns = 0, digit_ns = NS_PER_S;

	at += strlen(":00");
	if (has_shape(at, ":00")) {
		second = number_at(at + 1);
		at += strlen(":00");
		for (at += has_shape(at, ".0");
		     at[-1] == '.' || (digit_ns < (int64_t)NS_PER_S && isdigit((unsigned char)*at));
		     at++) {
			digit_ns /= 10;
			fraction_ns += (*at - '0') * digit_ns;
		}
	}
	/* A leap second is 60. */
	if (!parse_zone(at, &ahead_s) || hour > 23 || minute > 59 || second > 60)
		return false;
	*out_ns =
		(3600L * hour + 60L * minute + second - ahead_s) * (int64_t)NS_PER_S + fraction_ns;
	return true;
}

static bool parse_date_and_time(const char *text, uint64_t *out_unix_ns)
{
	int64_t of_day_ns;

	if (!has_shape(text, "0000-00-00") || !text[10] || !strchr("Tt ", text[10]) ||
	    !parse_time_of_day(text + 11, &of_day_ns))
		return false;

	struct tm given = { .tm_year = number_at(text) - 1900,
			    .tm_mon = number_at(text + 5) - 1,
			    .tm_mday = number_at(text + 8) };
	struct tm normal = given;
	int64_t day_s = timegm(&normal);

	/* timegm() takes the 30th of February for a day in March. */
	if (normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday ||
	    given.tm_year > LAST_YEAR - 1900 || day_s < 0 ||
	    day_s * (int64_t)NS_PER_S + of_day_ns < 0)
		return false;
	*out_unix_ns = day_s * NS_PER_S + of_day_ns;
	return true;
}

bool moment_parse(const char *text, struct moment *out)
{
	int64_t of_day_ns;

	out->base = MOMENT_AFTER_EPOCH;
	if (parse_date_and_time(text, &out->offset_ns))
		return true;
	if (parse_time_of_day(text, &of_day_ns)) {
		*out = (struct moment){ MOMENT_AFTER_MIDNIGHT, (of_day_ns + DAY_NS) % DAY_NS };
		return true;
	}
	out->base = *text == '-' ? MOMENT_BEFORE_END : MOMENT_AFTER_START;
	return duration_parse_or_zero(text + (*text == '-' || *text == '+'), &out->offset_ns);
}

/* Its last time in the period, or else the one nearest to that. */
static uint64_t choose_day_unix_ns(uint64_t of_day_ns, struct period whole)
{
	uint64_t after_ns = whole.to_unix_ns / DAY_NS * DAY_NS + of_day_ns;

	after_ns += after_ns > whole.to_unix_ns ? 0 : DAY_NS;

	uint64_t before_ns = excess_u64(after_ns, DAY_NS);

	return excess_u64(whole.from_unix_ns, before_ns) <= after_ns - whole.to_unix_ns ? before_ns
											: after_ns;
}

static uint64_t resolve_unix_ns(struct moment moment, struct period whole)
{
	if (moment.base == MOMENT_AFTER_MIDNIGHT)
		return choose_day_unix_ns(moment.offset_ns, whole);
	if (moment.base == MOMENT_BEFORE_END)
		return excess_u64(whole.to_unix_ns, moment.offset_ns);
	return moment.offset_ns + (moment.base == MOMENT_AFTER_START ? whole.from_unix_ns : 0);
}

struct period moment_resolve_range(struct moment from, struct moment to, struct period whole)
{
	struct period range = { from.base ? resolve_unix_ns(from, whole) : 0,
				to.base ? resolve_unix_ns(to, whole) : UINT64_MAX };

	/* A time of day ends a range at its first chance. */
	if (from.base && to.base == MOMENT_AFTER_MIDNIGHT)
		range.to_unix_ns = range.from_unix_ns +
				   (to.offset_ns + DAY_NS - range.from_unix_ns % DAY_NS) % DAY_NS;
	return range;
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
