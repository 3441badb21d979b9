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
/* How many of them are worth a row. */
size_t own_code_count_large(const own_entries *rows);

struct own_words {
	char *name;
	char *mostly;
};

/* The rows are the code's entries or its endpoints. The caller frees both texts. */
struct own_words own_code_spell(const struct profile *profile, const struct own_code *code,
				const own_entries *rows, const struct own_entry *entry,
				int name_cells);
