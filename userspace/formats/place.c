#include "formats/place.h"

#include "util/text.h"

void place_write_line(FILE *out, const struct profile *profile, struct frame_key place)
{
	const struct function *function = profile_function(profile, place.function);

	if (function->key.kind == FRAME_PYTHON) {
		text_print(out, profile_string(profile, function->short_file));
		fputc(':', out);
	}
	text_print(out, profile_string(profile, function->key.name));
	if (function->key.kind == FRAME_PYTHON)
		fprintf(out, ":%d", place.line);
	fputc('\n', out);
}

json_object *place_append_json(json_object *list, const struct profile *profile,
			       struct frame_key place)
{
	const struct function *function = profile_function(profile, place.function);
	json_object *row = json_append_object(list);

	json_put_text(row, "name", profile_string(profile, function->key.name));
	json_put_text(row, "file", profile_string(profile, function->key.file));
	json_put_text(row, "short_file", profile_string(profile, function->short_file));
	json_put_number(row, "line", place.line);
	return row;
}
