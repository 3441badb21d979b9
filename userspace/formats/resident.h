/* Resident memory over time, in a report and in a verdict. */
#pragma once

#include "analysis/memory_trend.h"
#include "analysis/summary.h"
#include "formats/json.h"

/* A line for the first screen, if a process grew steadily. */
void resident_write_finding(FILE *out, const struct summary *summary);
void resident_write_table(FILE *out, const struct summary *summary, size_t row_limit);
/* Puts null if there is no trend. */
void resident_put_json(json_object *object, const struct memory_trend *trend);
/* For the caller to free. */
char *resident_spell_climb(const struct memory_trend *trend);
