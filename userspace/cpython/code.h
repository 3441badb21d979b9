/* A code object, decoded from the walker's record of it. */
#pragma once

#include "cpython/line_table.h"
#include "walk/records.h"

struct py_code {
	char *name; /* NULL while it is unknown */
	char *file;
	struct line_table lines;
	bool hides_traceback;
	bool file_has_surrogates;
	bool is_builtin;
	bool is_region;
};

/* Replaces what `code` had. Returns false for a record that has no names, or is malformed. */
bool py_code_decode(struct py_code *code, const struct code_record *record, size_t record_sz);
/* For a record of BPF's with CODE_MORE_LINES. One that isn't the next piece is ignored. */
void py_code_add_lines(struct py_code *code, const struct code_record *record);
void py_code_free(struct py_code *code);
