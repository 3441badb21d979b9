#include "target/read_cache.h"

#include <string.h>

#define NO_BLOCK_BYTE 0xff

void read_cache_begin(struct read_cache *read_cache)
{
	memset(read_cache->block_addrs, NO_BLOCK_BYTE, sizeof(read_cache->block_addrs));
}

bool read_cache_read(struct read_cache *read_cache, read_cache_source *read,
		     const struct memory_reader *reader, void *out, __u64 size, __u64 addr)
{
	__u64 offset = addr % READ_CACHE_BLOCK_BYTES, block_addr = addr - offset;
	__u64 index = block_addr / READ_CACHE_BLOCK_BYTES % READ_CACHE_BLOCK_CNT;
	__u8 block[READ_CACHE_BLOCK_BYTES];

	if (size > READ_CACHE_BLOCK_BYTES - offset)
		return read(reader, out, size, addr);
	if (read_cache->block_addrs[index] != block_addr) {
		if (!read(reader, block, sizeof(block), block_addr))
			return false;
		memcpy(read_cache->blocks[index], block, sizeof(block));
		read_cache->block_addrs[index] = block_addr;
	}
	memcpy(out, read_cache->blocks[index] + offset, size);
	return true;
}
