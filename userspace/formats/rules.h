/* Reads a --rules file: one `name = regex` on each line. */
#pragma once

#include "analysis/buckets.h"

#define RULES_MAX_BYTES (1UL << 20)
#define RULES_MAX_CNT 1000

/* Free the rules either way. */
bool rules_read(const char *path, bucket_rules *out, struct failure *failure);
