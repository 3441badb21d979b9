#include "target/glance.h"

#include <string.h>

#define NO_BLOCK_BYTE 0xff

void glance_begin(struct glance *glance)
{
	memset(glance->block_addrs, NO_BLOCK_BYTE, sizeof(glance->block_addrs));
}

bool glance_read(struct glance *glance, glance_source *read, const struct memory_reader *reader,
		 void *out, __u64 size, __u64 addr)
{
	__u64 offset = addr % GLANCE_BLOCK_BYTES, block_addr = addr - offset;
	__u64 index = block_addr / GLANCE_BLOCK_BYTES % GLANCE_BLOCK_CNT;
	__u8 block[GLANCE_BLOCK_BYTES];

	if (size > GLANCE_BLOCK_BYTES - offset)
		return read(reader, out, size, addr);
	if (glance->block_addrs[index] != block_addr) {
		if (!read(reader, block, sizeof(block), block_addr))
			return false;
		memcpy(glance->blocks[index], block, sizeof(block));
		glance->block_addrs[index] = block_addr;
	}
	memcpy(out, glance->blocks[index] + offset, size);
	return true;
}
