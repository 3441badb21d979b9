/* A report's buckets, and its tree. */
#pragma once

#include "formats/json.h"
#include "formats/report.h"

void breakdowns_write_text(FILE *out, const struct report *report);
/* Adds "buckets" and "tree", where they were asked for. */
void breakdowns_put_json(json_object *root, const struct report *report);
