/* What the calling process has used. */
#pragma once

#include <stdint.h>

struct own_cost {
	uint64_t cpu_ns;
	uint64_t resident_bytes;
};

struct own_cost own_cost_measure(void);
