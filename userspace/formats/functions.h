/* A report's functions, and the calls between them. */
#pragma once

#include "formats/json.h"
#include "formats/report.h"

void functions_write_tables(FILE *out, const struct report *report);
void functions_write_neighbours(FILE *out, const struct report *report);
/* Adds "functions", and where they apply "edges", "callers" and "children". */
void functions_put_json(json_object *root, const struct report *report);
