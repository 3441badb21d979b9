#include "formats/place.h"

#include "analysis/pattern.h"

static struct frame_key first_line_of(const struct profile *profile, uint32_t function)
{
	return (struct frame_key){ function, profile_function(profile, function)->key.first_line };
}

void place_write_line(FILE *out, const struct profile *profile, struct frame_key place)
{
	char *text = pattern_spell_place(profile, place);

	fprintf(out, "%s\n", text);
	free(text);
}

struct frame_key place_of_frame(const struct profile *profile, uint32_t frame)
{
	struct frame_key place = profile_frame(profile, frame)->key;

	if (profile->kind == PROFILE_TRACED)
		place.line = 0;
	return place;
}

void place_write_function(FILE *out, const struct profile *profile, uint32_t function)
{
	if (function == NO_FUNCTION)
		fputs("-\n", out);
	else
		place_write_line(out, profile, first_line_of(profile, function));
}

static json_object *new_json(const char *name, const char *file, const char *short_file,
			     int32_t line)
{
	json_object *object = json_object_new_object();

	json_put_text(object, "name", name);
	json_put_text(object, "file", file);
	json_put_text(object, "short_file", short_file);
	json_put_number(object, "line", line);
	return object;
}

json_object *place_new_json(const struct profile *profile, struct frame_key place)
{
	const struct function *function = profile_function(profile, place.function);
	const struct mapping *mapping = profile_mapping_of(profile, function);
	json_object *object = new_json(profile_string(profile, function->key.name),
				       profile_string(profile, function->key.file),
				       profile_string(profile, function->short_file), place.line);

	if (frame_kind_is_native(function->key.kind))
		json_put_text(object, "kind",
			      function->key.kind == FRAME_KERNEL ? "kernel" : "native");
	if (mapping)
		json_put_text(object, "library", profile_string(profile, mapping->key.path));
	return object;
}

json_object *place_append_json(json_object *list, const struct profile *profile,
			       struct frame_key place)
{
	json_object *row = place_new_json(profile, place);

	json_object_array_add(list, row);
	return row;
}

json_object *place_put_stack(json_object *object, const char *key, const struct profile *profile,
			     uint32_t leaf)
{
	json_object *stack = json_put_array(object, key);
	frame_list frames = profile_list_frames(profile, leaf);

	vec_for_each(frame, &frames)
		place_append_json(stack, profile, profile_frame(profile, *frame)->key);
	free(frames.items);
	return stack;
}

json_object *place_new_function_json(const struct profile *profile, uint32_t function)
{
	return function == NO_FUNCTION ? NULL
				       : place_new_json(profile, first_line_of(profile, function));
}

json_object *place_new_label_json(const char *label)
{
	return new_json(label, "", "", 0);
}
