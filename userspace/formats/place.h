/* A place in the code, as every text and JSON output spells it. */
#pragma once

#include "analysis/figures.h"
#include "formats/json.h"

/* Prints package/path.py:qualname:line, or a named frame's name, and ends the line. */
void place_write_line(FILE *out, const struct profile *profile, struct frame_key place);
/* An object with its name, file, short_file and line. The second appends that, and returns it. */
json_object *place_new_json(const struct profile *profile, struct frame_key place);
json_object *place_append_json(json_object *list, const struct profile *profile,
			       struct frame_key place);
/* Puts an array of those, root first, and returns it. */
json_object *place_put_stack(json_object *object, const char *key, const struct profile *profile,
			     uint32_t leaf);

/* The same for a function, with its first line. NO_FUNCTION is "-" in text, and null in JSON. */
void place_write_function(FILE *out, const struct profile *profile, uint32_t function);
json_object *place_new_function_json(const struct profile *profile, uint32_t function);
/* For a row that stands for no function. */
json_object *place_new_label_json(const char *label);
/* Its executing line. A trace knows only first lines, which would mislead, so there it is 0. */
struct frame_key place_of_frame(const struct profile *profile, uint32_t frame);
