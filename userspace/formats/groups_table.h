/* The table of processes, or of a label's values. */
#pragma once

#include "formats/json.h"
#include "formats/report.h"

void groups_write_text(FILE *out, const struct report *report);
/* Adds the keys "by" and "groups". */
void groups_put_json(json_object *root, const struct report *report);
