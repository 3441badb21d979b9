/* A report's table of asyncio tasks. */
#pragma once

#include "formats/json.h"
#include "formats/report.h"

void tasks_write_text(FILE *out, const struct report *report);
void tasks_put_json(json_object *root, const struct report *report);
