#include "cpython/line_table.h"

#define RANGE_WITHOUT_LINE (-128)

/* The kinds of entry in a location table. Those below the first keep the line. */
enum {
	LOCATION_ONE_LINE_FIRST = 10,
	LOCATION_ONE_LINE_LAST = 12,
	LOCATION_NONE = 15,
};

/* Pairs of a step in the bytecode and the change of line that takes effect there. */
static int64_t lookup_lnotab(const struct line_table *table, int64_t instruction_off)
{
	int64_t line = table->first_line;
	int64_t start_off = 0;

	for (size_t at = 0; at + 1 < table->size; at += 2) {
		start_off += table->bytes[at];
		if (start_off > instruction_off)
			return line;
		line += (int8_t)table->bytes[at + 1];
	}
	return table->cut ? NO_LINE : line;
}

/* Pairs of a range's length and its change of line. */
static int64_t lookup_ranges(const struct line_table *table, int64_t instruction_off)
{
	int64_t line = table->first_line;
	int64_t end_off = 0;

	for (size_t at = 0; at + 1 < table->size; at += 2) {
		bool has_line = (int8_t)table->bytes[at + 1] != RANGE_WITHOUT_LINE;

		if (has_line)
			line += (int8_t)table->bytes[at + 1];
		end_off += table->bytes[at];
		if (instruction_off < end_off)
			return has_line ? line : NO_LINE;
	}
	return NO_LINE;
}

/* Six bits to a byte, lowest first, with the sign in the lowest bit. Returns false if it is cut. */
static bool read_line_change(const struct line_table *table, size_t at, int64_t *out)
{
	uint64_t bits = 0;

	for (unsigned shift = 0; at < table->size && shift < 36; at++, shift += 6) {
		bits |= (uint64_t)(table->bytes[at] & 0x3f) << shift;
		if (!(table->bytes[at] & 0x40)) {
			*out = bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
			return true;
		}
	}
	return false;
}

/* Only an entry's first byte has the top bit, so columns can be skipped without decoding them. */
static int64_t lookup_locations(const struct line_table *table, int64_t instruction_off)
{
	int64_t line = table->first_line;
	int64_t end_off = 0;

	for (size_t at = 0; at < table->size; at++) {
		uint8_t head = table->bytes[at];
		int kind = head >> 3 & 0xf;
		int64_t change = 0;

		if (!(head & 0x80))
			continue;
		if (kind >= LOCATION_ONE_LINE_FIRST && kind <= LOCATION_ONE_LINE_LAST)
			change = kind - LOCATION_ONE_LINE_FIRST;
		else if (kind > LOCATION_ONE_LINE_LAST && kind != LOCATION_NONE &&
			 !read_line_change(table, at + 1, &change))
			break;
		line += change;
		end_off += 2L * ((head & 7) + 1);
		if (instruction_off < end_off)
			return kind == LOCATION_NONE ? NO_LINE : line;
	}
	return NO_LINE;
}

int32_t line_table_lookup(const struct line_table *table, int64_t instruction_off)
{
	int64_t line = table->first_line;

	if (instruction_off >= 0)
		line = table->format == PY_LINES_LNOTAB ? lookup_lnotab(table, instruction_off)
		       : table->format == PY_LINES_RANGES
			       ? lookup_ranges(table, instruction_off)
			       : lookup_locations(table, instruction_off);
	return line > 0 && line <= INT32_MAX ? (int32_t)line : NO_LINE;
}
