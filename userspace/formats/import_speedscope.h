/* Reads speedscope's JSON. */
#pragma once

#include "formats/import_sums.h"

/* It uses about `memory_bytes` at most. A failure is worded to follow the file's name. */
bool import_speedscope(struct import_sums *sums, const char *bytes, size_t size,
		       uint64_t memory_bytes, struct failure *failure);
