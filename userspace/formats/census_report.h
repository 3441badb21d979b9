/* What `pitviper heap` prints. */
#pragma once

#include "profile/census.h"

struct census_layout {
	uint32_t top_cnt; /* of types and of holders; 0 for all */
	const char *holders_of;
};

void census_write_text(FILE *out, const struct census *census, struct census_layout layout);
void census_write_json(FILE *out, const struct census *census, struct census_layout layout);
