/* Short forms of json-c's calls. Strings must be valid UTF-8. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

void json_put_text(json_object *object, const char *key, const char *text);
/* An empty text becomes null. */
void json_put_optional_text(json_object *object, const char *key, const char *text);
void json_put_number(json_object *object, const char *key, int64_t number);
void json_put_amount(json_object *object, const char *key, uint64_t amount);
void json_put_bool(json_object *object, const char *key, bool value);
void json_put_null(json_object *object, const char *key);
/* These return what they added. */
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);
void json_append_text(json_object *array, const char *text);
/* Prints a document and frees it. */
void json_finish(FILE *out, json_object *document);
