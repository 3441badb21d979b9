/* What a profile's page and a diff's both put in their data. */
#pragma once

#include "formats/html.h"
#include "formats/json.h"

/* A change of direction or a line break misleads on a page as it does on a terminal. */
json_object *html_json_new_printable(const char *text);
void html_json_put_printable(json_object *object, const char *key, const char *text);
/* Returns the object "exported", which names the filters. */
json_object *html_json_put_filters(json_object *about, const struct view *view,
				   const struct html_request *request);
void html_json_put_states(json_object *about, const struct profile *profile,
			  const struct view *view);
/* Adds what decides its colour and whether it is folded. `owner` is an enum code_owner. */
void html_json_put_traits(json_object *function, enum frame_kind kind, uint8_t owner,
			  bool is_plumbing);
/* Prints it as a member of the data's object, and frees it. */
void html_json_finish(FILE *out, const char *key, json_object *value);
