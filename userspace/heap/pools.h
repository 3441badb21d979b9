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

/*
 * Enters them in the view's map, and returns the addresses of their headers. That includes empty
 * ones, since a busy process fills some while it empties others.
 */
address_list pools_find(struct heap_view *view);
/* Such a pool has few blocks, which are quick to read and too large to leave to a sample. */
bool pool_has_large_blocks(struct heap_view *view, uint64_t header_addr);
/* Into how many pieces a sample should divide each pool. */
uint32_t pool_piece_cnt(const struct heap_view *view);

/* One of a pool's equal runs of blocks. */
struct pool_piece {
	uint64_t header_addr;
	uint32_t index;
	uint32_t count;
};

/* Reads its pool anew, and visits the piece's blocks that are in use. */
void pool_visit_blocks(struct heap_view *view, struct pool_piece piece, pool_block_visitor *visit,
		       void *context);
