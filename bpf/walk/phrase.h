/* A short text that is compared with names in the target. */
#pragma once

#include "portable.h"

#define PHRASE_MAX_BYTES 32

struct phrase {
	__u8 text[PHRASE_MAX_BYTES];
	__u32 size;
	__u32 meaning; /* of an enum that depends on the table */
} __attribute__((aligned(8)));

#define PHRASE_FOR(meaning, text)                                                                  \
	{                                                                                          \
		text, sizeof(text) - 1, meaning                                                    \
	}
