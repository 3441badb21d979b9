/* Amounts of memory as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct size_text {
	char text[32];
};

/* Reads 500M, 1.5GiB or a bare number of bytes, in powers of 1024. It must be 1K or more. */
bool size_parse(const char *text, uint64_t *out_bytes);
struct size_text size_format(uint64_t bytes);
/* With its sign. */
struct size_text size_format_change(int64_t bytes);
