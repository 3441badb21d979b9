/* What leads a report with --memory. */
#pragma once

#include "formats/report.h"

void memory_write_text(FILE *out, const struct report *report);
void memory_put_json(json_object *root, const struct report *report);
/* Such as "alive at the end". */
const char *memory_measure_title(enum memory_measure measure);
