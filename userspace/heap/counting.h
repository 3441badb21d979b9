/* Counts a heap's live objects and their bytes, by type. */
#pragma once

#include "heap/types.h"
#include "profile/census.h"

/* Fills in the types, and the kinds of memory that are in the heap. */
void count_objects(struct heap_types *types, const address_list *pools, uint64_t most_read_bytes,
		   uint64_t seed, struct census_process *out);
