/* Tells a live object from a buffer, a freed object or garbage. */
#pragma once

#include "heap/types.h"

struct heap_object {
	uint64_t addr;
	const struct heap_type *type;
	uint64_t size; /* from its address on, as far as its header tells */
};

/* For an address that something points to. */
bool heap_object_at(struct heap_types *types, uint64_t addr, struct heap_object *out);
/* For a block of a pool that is in use. */
bool heap_object_in_block(struct heap_types *types, uint64_t block_addr, uint64_t block_sz,
			  struct heap_object *out);
