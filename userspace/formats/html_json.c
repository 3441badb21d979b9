#include "formats/html_json.h"

#include "analysis/application.h"
#include "util/text.h"

json_object *html_json_new_printable(const char *text)
{
	char *printable = text_printable(text);
	json_object *value = json_object_new_string(printable);

	free(printable);
	return value;
}

void html_json_put_printable(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, html_json_new_printable(text));
}

json_object *html_json_put_filters(json_object *about, const struct view *view,
				   const struct html_request *request)
{
	json_object *object = json_put_object(about, "exported");
	json_object *excludes = json_put_array(object, "excludes");
	json_object *conditions = json_put_array(object, "conditions");

	for (size_t i = 0; i < request->exclude_cnt; i++)
		json_object_array_add(excludes, html_json_new_printable(request->excludes[i]));
	vec_for_each(condition, request->conditions) {
		char *spelled = alloc_format("%s=%s", condition->name, condition->value);

		json_object_array_add(conditions, html_json_new_printable(spelled));
		free(spelled);
	}
	html_json_put_printable(object, "root", request->root ?: "");
	html_json_put_printable(object, "thread", view->thread ?: "");
	json_put_amount(object, "pid", view->pid);
	json_put_amount(object, "stateMask", view->states);
	json_put_bool(object, "isFolded", request->is_folded);
	return object;
}

void html_json_put_states(json_object *about, const struct profile *profile,
			  const struct view *view)
{
	json_object *list = json_put_array(about, "states");

	for (int state = 0; state < view_state_cnt(view); state++) {
		json_object *row = json_append_object(list);

		json_put_text(row, "key", state_names[state].key);
		json_put_text(row, "label", profile_state_label(profile, state));
		json_put_text(row, "frame", state_names[state].frame ?: "");
	}
}

void html_json_put_traits(json_object *function, enum frame_kind kind, uint8_t owner,
			  bool is_plumbing)
{
	json_put_amount(function, "kind", kind);
	if (owner == OWNER_APPLICATION)
		json_put_bool(function, "isOwn", true);
	if (is_plumbing)
		json_put_bool(function, "isPlumbing", true);
}

void html_json_finish(FILE *out, const char *key, json_object *value)
{
	fprintf(out, "\"%s\":%s", key,
		json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(value);
}
