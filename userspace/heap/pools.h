/* The runs of equal blocks that CPython's allocators keep: pymalloc's pools, or mimalloc's pages.
 */
#pragma once

#include "heap/heap_view.h"

struct pool {
	uint64_t first_block_addr;
	uint64_t block_sz;
	uint32_t block_cnt;
	bool may_have_objects;
	uint64_t free_list_addrs[3];
};

typedef void pool_block_visitor(void *context, const struct pool *pool, uint64_t block_addr);

/* Enters them in the view's map. Returns the addresses of the headers of those that are in use. */
address_list pools_find(struct heap_view *view);
/* Such a pool has few blocks, which are quick to read and too large to leave to a sample. */
bool pool_has_large_blocks(struct heap_view *view, uint64_t header_addr);
/* Reads it anew, and visits the blocks that are in use. */
void pool_visit_blocks(struct heap_view *view, uint64_t header_addr, pool_block_visitor *visit,
		       void *context);
