/* A diff as text and as JSON. */
#pragma once

#include "analysis/diff.h"
#include "util/duration.h"

#include <stdio.h>

/* Less than this prints as 0.0. */
#define CHANGE_SHOWN_MIN_POINTS 0.05

struct diff_report {
	const struct diff *diff;
	char *paths[SIDE_CNT]; /* valid UTF-8 */
	uint32_t row_limit;    /* 0 for all */
};

extern const char *const side_names[SIDE_CNT];

/* Its path and duration, and what it estimated or lost, for the caller to free. */
char *diff_describe_side(const struct diff_report *report, enum side side);
void diff_write_text(FILE *out, const struct diff_report *report);
void diff_write_json(FILE *out, const struct diff_report *report);
struct figures_text {
	char text[96];
};

struct figures_text diff_describe_figures(const struct diff *diff);
