/* The figures in the tables of a text report. */
#pragma once

#include "analysis/summary.h"
#include "util/duration.h"

#include <stdio.h>

#define TIME_CELLS 10

double cell_percent(uint64_t part, uint64_t whole);
/* Down to nanoseconds, since one call can take less than a microsecond. No time is "-". */
struct duration_text cell_format_time(uint64_t time_ns);
void cell_write_time(FILE *out, int cell_cnt, uint64_t time_ns);
/* These take a time or, where the profile has no rate, a count of samples. */
void cell_write_amount(FILE *out, const struct profile *profile, int cell_cnt, uint64_t amount);
/* For a sentence: a count has its unit too. */
struct duration_text cell_spell_amount(const struct profile *profile, uint64_t amount);
/* A line for a table that has awaiting time and no column to say that it is an estimate. */
void cell_write_awaiting_remark(FILE *out, const struct summary *summary);
const char *cell_short_state_title(enum thread_state state);
const char *cell_state_title(const struct profile *profile, enum thread_state state);
/* Without folders, which in a narrow column would be all that shows. The caller frees it. */
char *cell_spell_command(const char *command);
const char *cell_unit(const struct profile *profile);
/* Time, Samples or Bytes. */
const char *cell_quantity_title(const struct profile *profile);

/* The clocks that a table has columns for. */
struct clock_columns {
	size_t count;
	enum view_clock clocks[2];
	const char *titles[2];
};

struct clock_columns cell_clock_columns(const struct profile *profile, const struct view *view);
/* The last line of a list that was cut. */
void cell_write_omitted(FILE *out, size_t omitted_cnt, const char *hint);
