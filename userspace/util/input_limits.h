/*
 * What reading a file may cost. A fixed limit can't be both above the largest recording and cheap
 * to reach, so the limit grows with the file's size as it is stored. Recordings need under half of
 * it. docs/formats.md states these figures.
 */
#pragma once

#include <stdint.h>

#define INPUT_FREE_MEMORY_MIB 128
#define INPUT_MEMORY_PER_STORED_BYTE 256

static inline uint64_t input_memory_limit_bytes(uint64_t stored_bytes)
{
	return ((uint64_t)INPUT_FREE_MEMORY_MIB << 20) +
	       INPUT_MEMORY_PER_STORED_BYTE * stored_bytes;
}
