/*
 * Reads what tests/workloads/line_tables.py prints, and prints how many answers the decoder
 * shares and how many it doesn't: check_line_tables MINOR_VERSION
 */
#include "cpython/layout.h"
#include "cpython/line_table.h"
#include "util/alloc.h"

#include <stdio.h>

struct tally {
	unsigned long agreed_cnt;
	unsigned long differed_cnt;
};

static void check_code(enum py_line_format format, char *text, struct tally *tally)
{
	struct line_table table = { format, (int32_t)strtol(text, &text, 10) };
	size_t digit_cnt = strcspn(++text, " \n");
	uint8_t *bytes = alloc_zeroed(digit_cnt / 2, 1);

	for (table.bytes = bytes; table.size < digit_cnt / 2; table.size++)
		bytes[table.size] = strtol(
			(char[]){ text[2 * table.size], text[2 * table.size + 1], 0 }, NULL, 16);
	for (text += digit_cnt; *text == ' ';) {
		long instruction_off = strtol(text, &text, 10);

		if (line_table_lookup(&table, instruction_off) == strtol(text, &text, 10))
			tally->agreed_cnt++;
		else
			tally->differed_cnt++;
	}
	free(bytes);
}

int main(int argc, char **argv)
{
	const struct py_release_layout *layout =
		argc == 2 ? py_layout_find(strtol(argv[1], NULL, 10), 0, false) : NULL;
	struct tally tally = { 0 };
	char *text = NULL;
	size_t text_sz = 0;

	if (!layout)
		return 2;
	while (getline(&text, &text_sz, stdin) > 0)
		check_code(layout->walker.line_format, text, &tally);
	free(text);
	printf("%lu %lu\n", tally.agreed_cnt, tally.differed_cnt);
	return 0;
}
