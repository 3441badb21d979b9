/* One short look at a process's memory, in which neighbouring fields take one read together. */
#pragma once

#include "portable.h"

/* A block never crosses a page, so it is readable if any of it is. */
#define READ_CACHE_BLOCK_BYTES 512
#define READ_CACHE_BLOCK_CNT 251

struct read_cache {
	__u64 block_addrs[READ_CACHE_BLOCK_CNT];
	__u8 blocks[READ_CACHE_BLOCK_CNT][READ_CACHE_BLOCK_BYTES];
};

typedef bool read_cache_source(const struct memory_reader *reader, void *out, __u64 size,
			       __u64 addr);

/* Forgets all that it has read. */
void read_cache_begin(struct read_cache *read_cache);
bool read_cache_read(struct read_cache *read_cache, read_cache_source *read,
		     const struct memory_reader *reader, void *out, __u64 size, __u64 addr);
