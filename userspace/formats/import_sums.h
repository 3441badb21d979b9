/* What an imported file adds up to, and the profile that this makes. */
#pragma once

#include "formats/import_stack.h"

#define IMPORT_FRACTION_SCALE 1000

struct import_sums {
	struct imported_stacks stacks;
	uint64_t total; /* in the file's unit */
	bool is_austin;
	const char *source; /* NULL for collapsed stacks, whose lines tell who wrote them */
	bool is_in_ns;
	bool is_in_thousandths; /* of a count, since the file has fractions */
	/* From Austin's headers, or pprof's. */
	enum profile_clocks clocks;
	uint64_t interval_us;
	uint64_t duration_us;
};

/* Returns false if the total would overflow. */
bool import_sums_add(struct import_sums *sums, struct imported_stack *stack, uint64_t value);
/* Only the whole file tells its unit and clock. Returns false if its times would overflow. */
bool import_sums_settle(const struct import_sums *sums, uint32_t rate_hz);
