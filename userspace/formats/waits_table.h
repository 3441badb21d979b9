/* A report's waits, as text and as JSON. */
#pragma once

#include "formats/report.h"

void waits_write_text(FILE *out, const struct report *report);
void waits_put_json(json_object *root, const struct report *report);
