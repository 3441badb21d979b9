/* Each endpoint's count and percentiles, and the verdicts on the slowest requests. */
#pragma once

#include "formats/report.h"

/* A row limit of 0 stands for all. */
void requests_write_text(FILE *out, const struct profile *profile, const struct view *view,
			 size_t row_limit, int width);
/* Adds the keys "count", "p50", "p90", "p99" and "max". */
void requests_put_figures(json_object *object, const struct request_row *row);
void slowest_write_text(FILE *out, const struct report *report);
void slowest_put_json(json_object *root, const struct report *report);
