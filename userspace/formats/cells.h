/* The figures in the tables of a text report. */
#pragma once

#include "util/duration.h"

#include <stdio.h>

#define TIME_CELLS 10

double cell_percent(uint64_t part, uint64_t whole);
/* Down to nanoseconds, since one call can take less than a microsecond. No time is "-". */
struct duration_text cell_format_time(uint64_t time_ns);
void cell_write_time(FILE *out, int cell_cnt, uint64_t time_ns);
/* The last line of a list that was cut. */
void cell_write_omitted(FILE *out, size_t omitted_cnt, const char *hint);
