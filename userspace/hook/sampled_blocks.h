/*
 * The set of sampled blocks that are still alive. Every free() asks it, from any thread and maybe
 * without the GIL, so it has no lock. It must be exact: a busy address that was always taken for a
 * member would fire a probe at each of its frees.
 */
#pragma once

#include "hook/hook.h"

#define BLOCK_HOME_BITS 16
/* A block is in one of so many slots, from its home on. */
#define BLOCK_SEARCH_SLOTS 32

struct sampled_blocks {
	__u8 area_cnts[1 << BLOCK_HOME_BITS]; /* a filter, which spares most frees the search */
	void *slots[(1 << BLOCK_HOME_BITS) + BLOCK_SEARCH_SLOTS];
};

HOT_PATH size_t block_home(const void *block)
{
	return (__u64)block * 0x9e3779b97f4a7c15ULL >> (64 - BLOCK_HOME_BITS);
}

/* Neighbours in a pool share a line of the CPU's cache here, which a good hash would scatter. */
HOT_PATH size_t block_area(const void *block)
{
	return (__u16)((__u64)block >> 8 ^ (__u64)block >> 24);
}

HOT_PATH bool sampled_blocks_may_have(const struct sampled_blocks *set, const void *block)
{
	return read_once(set->area_cnts[block_area(block)]);
}

/* Adds a block in place of NULL, or takes one out. Returns false if `old` isn't there. */
static inline bool sampled_blocks_replace(struct sampled_blocks *set, void *old, void *new)
{
	size_t home = block_home(old ?: new);

	for (void **slot = &set->slots[home]; slot < &set->slots[home + BLOCK_SEARCH_SLOTS];
	     slot++) {
		if (read_once(*slot) == old && __sync_bool_compare_and_swap(slot, old, new)) {
			__sync_fetch_and_add(&set->area_cnts[block_area(old ?: new)], new ? 1 : -1);
			return true;
		}
	}
	return false;
}
