#include "util/size.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char prefixes[] = "KMGT";

bool size_parse(const char *text, uint64_t *out_bytes)
{
	char *unit;
	double bytes = strtod(text, &unit);
	bool is_number = unit == text + strspn(text, "0123456789.");
	const char *prefix = *unit ? strchr(prefixes, toupper(*unit)) : NULL;

	if (prefix) {
		bytes *= (double)(1ULL << (10 * (prefix - prefixes + 1)));
		unit += unit[1] == 'i' ? 2 : 1;
	}
	if (!is_number || (*unit && strcasecmp(unit, "B") != 0) || bytes < 1024 || bytes > 0x1p62)
		return false;
	*out_bytes = (uint64_t)bytes;
	return true;
}

static struct size_text spell(const char *sign, double amount)
{
	struct size_text spelled;
	int step_cnt = 0;

	for (; amount >= 999.5 && prefixes[step_cnt]; step_cnt++)
		amount /= 1024;
	if (step_cnt)
		snprintf(spelled.text, sizeof(spelled.text), "%s%.*f %ciB", sign,
			 (amount < 99.95) + (amount < 9.995), amount, prefixes[step_cnt - 1]);
	else
		snprintf(spelled.text, sizeof(spelled.text), "%s%.0f B", sign, amount);
	return spelled;
}

struct size_text size_format(uint64_t bytes)
{
	return spell("", (double)bytes);
}

struct size_text size_format_change(int64_t bytes)
{
	return spell(bytes > 0 ? "+" : bytes ? "-" : "", fabs((double)bytes));
}
