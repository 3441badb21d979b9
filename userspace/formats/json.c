#include "formats/json.h"

void json_put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

void json_put_optional_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, *text ? json_object_new_string(text) : NULL);
}

void json_put_number(json_object *object, const char *key, int64_t number)
{
	json_object_object_add(object, key, json_object_new_int64(number));
}

void json_put_amount(json_object *object, const char *key, uint64_t amount)
{
	json_put_number(object, key, (int64_t)amount);
}

void json_put_bool(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

void json_put_null(json_object *object, const char *key)
{
	json_object_object_add(object, key, NULL);
}

json_object *json_put_object(json_object *object, const char *key)
{
	json_object *added = json_object_new_object();

	json_object_object_add(object, key, added);
	return added;
}

json_object *json_put_array(json_object *object, const char *key)
{
	json_object *added = json_object_new_array();

	json_object_object_add(object, key, added);
	return added;
}

json_object *json_append_object(json_object *array)
{
	json_object *added = json_object_new_object();

	json_object_array_add(array, added);
	return added;
}

void json_append_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

void json_finish(FILE *out, json_object *document)
{
	fputs(json_object_to_json_string_ext(document, JSON_C_TO_STRING_PRETTY |
							       JSON_C_TO_STRING_SPACED |
							       JSON_C_TO_STRING_NOSLASHESCAPE),
	      out);
	fputc('\n', out);
	json_object_put(document);
}
