/* A place in the code, as every text and JSON output spells it. */
#pragma once

#include "formats/json.h"
#include "profile/profile.h"

/* Prints package/path.py:qualname:line, or a named frame's name, and ends the line. */
void place_write_line(FILE *out, const struct profile *profile, struct frame_key place);
/* Appends an object with its name, file, short_file and line, and returns it. */
json_object *place_append_json(json_object *list, const struct profile *profile,
			       struct frame_key place);
