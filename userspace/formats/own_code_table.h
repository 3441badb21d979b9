/* The application's entry points, as text and as JSON. */
#pragma once

#include "analysis/own_code.h"
#include "formats/json.h"

/* Titles, and at most `row_limit` entries unless that is 0. Lines have up to `width` cells. */
void own_code_write_text(FILE *out, const struct profile *profile, const struct own_code *code,
			 size_t row_limit, int width);
void endpoints_write_text(FILE *out, const struct profile *profile, const struct own_code *code,
			  size_t row_limit, int width);
void own_code_put_json(json_object *root, const struct profile *profile, const struct view *view,
		       const struct own_code *code, size_t row_limit);
