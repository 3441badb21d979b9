/* Finds an instruction's source line in a code object's line table. */
#pragma once

#include "walk/runtime.h"

#include <stdint.h>

#define NO_LINE 0

struct line_table {
	enum py_line_format format;
	int32_t first_line;
	const uint8_t *bytes;
	size_t size;
	bool cut; /* the bytes are only its start */
};

/* Gives NO_LINE where the instruction has none, or the table doesn't reach it. */
int32_t line_table_lookup(const struct line_table *table, int64_t instruction_off);
