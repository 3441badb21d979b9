/* A summary as text for people and as JSON for scripts. row_limit 0 means every row. */
#pragma once

#include "analysis/summary.h"

#include <stdio.h>

void report_write_text(FILE *out, const struct summary *summary, size_t row_limit);
void report_write_json(FILE *out, const struct summary *summary, size_t row_limit);

/* Parts of the text report, which also close a recording. */
void report_write_states(FILE *out, const struct summary *summary);
void report_write_caveats(FILE *out, const struct summary *summary);

static inline size_t report_row_cnt(size_t available_cnt, size_t row_limit)
{
	return row_limit && row_limit < available_cnt ? row_limit : available_cnt;
}
