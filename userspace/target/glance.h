/* One short look at a process's memory, in which neighbouring fields take one read together. */
#pragma once

#include "portable.h"

/* A block never crosses a page, so it is readable if any of it is. */
#define GLANCE_BLOCK_BYTES 512
#define GLANCE_BLOCK_CNT 251

struct glance {
	__u64 block_addrs[GLANCE_BLOCK_CNT];
	__u8 blocks[GLANCE_BLOCK_CNT][GLANCE_BLOCK_BYTES];
};

typedef bool glance_source(const struct memory_reader *reader, void *out, __u64 size, __u64 addr);

/* Forgets all that it has read. */
void glance_begin(struct glance *glance);
bool glance_read(struct glance *glance, glance_source *read, const struct memory_reader *reader,
		 void *out, __u64 size, __u64 addr);
