#include "util/duration.h"

#include "util/alloc.h"

#include <stdio.h>

#define MAX_DURATION_NS (3650.0 * 86400 * 1e9)

static double unit_ns(const char *name, size_t size)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "us", 1e3 }, { "ms", 1e6 },   { "s", 1e9 },
		      { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };

	for (size_t i = 0; i < ARRAY_LEN(units); i++) {
		if (strlen(units[i].name) == size && !strncmp(name, units[i].name, size))
			return units[i].ns;
	}
	return 0;
}

bool duration_parse_or_zero(const char *text, uint64_t *out_ns)
{
	double total_ns = 0;

	for (const char *at = text; *at;) {
		size_t number_sz = strspn(at, "0123456789.");
		size_t unit_sz = strcspn(at + number_sz, "0123456789.");
		bool bare = at == text && !at[number_sz];
		double scale_ns = bare ? 1e9 : unit_ns(at + number_sz, unit_sz);
		char *number_end;
		double number = strtod(at, &number_end);

		if (!number_sz || number_end != at + number_sz || scale_ns == 0)
			return false;
		total_ns += number * scale_ns;
		at += number_sz + unit_sz;
	}
	if (!*text || (total_ns > 0 && total_ns < 1) || total_ns > MAX_DURATION_NS)
		return false;
	*out_ns = (uint64_t)(total_ns + 0.25);
	return true;
}

bool duration_parse(const char *text, uint64_t *out_ns)
{
	return duration_parse_or_zero(text, out_ns) && *out_ns;
}

struct duration_text duration_format(uint64_t time_ns)
{
	struct duration_text out;
	double value = (double)time_ns;

	if (!time_ns)
		snprintf(out.text, sizeof(out.text), "0");
	else if (value < 999.5e3)
		snprintf(out.text, sizeof(out.text), value < 1e3 ? "%.1f us" : "%.0f us",
			 value / 1e3);
	else if (value < 999.5e6)
		snprintf(out.text, sizeof(out.text), value < 99.95e6 ? "%.1f ms" : "%.0f ms",
			 value / 1e6);
	else
		snprintf(out.text, sizeof(out.text), value < 999.995e9 ? "%.2f s" : "%.0f s",
			 value / 1e9);
	return out;
}
