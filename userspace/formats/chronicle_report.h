/* report --by time and report --incidents. */
#pragma once

#include "analysis/chronicle.h"

#include <stdio.h>

struct chronicle_report {
	const struct chronicle *chronicle;
	bool has_intervals;
	bool has_incidents;
	size_t row_limit; /* the most unusual intervals, and the newest incidents; 0 for all */
};

void chronicle_write_text(FILE *out, const struct chronicle_report *report);
void chronicle_write_json(FILE *out, const struct chronicle_report *report);
