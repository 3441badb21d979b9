/* What a collapsed file adds up to, and the profile that this makes. */
#pragma once

#include "formats/import_stack.h"

struct import_sums {
	struct imported_stacks stacks;
	uint64_t total; /* in the file's unit */
	bool is_austin;
	/* From Austin's headers. */
	enum profile_clocks clocks;
	uint64_t interval_us;
	uint64_t duration_us;
};

/* Only the whole file tells its unit and clock. Returns false if its times would overflow. */
bool import_sums_settle(const struct import_sums *sums, uint32_t rate_hz);
