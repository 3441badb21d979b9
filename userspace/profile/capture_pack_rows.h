/* Packs the samples and the events, with their label sets. */
#pragma once

#include "capture.pb-c.h"
#include "profile/profile.h"

#include <string.h>

/* Everything that the message points to, to be freed in one go. */
struct blocks {
	VEC(void *) all;
};

static inline void *take(struct blocks *blocks, size_t count, size_t size)
{
	return vec_push(&blocks->all, alloc_zeroed(count, size));
}

/* Gives a repeated field room for `count` items. */
#define make_list(blocks, message, field, count)                                                   \
	((message)->n_##field = (count),                                                           \
	 (message)->field = take(blocks, count, sizeof(__typeof__(*(message)->field))))

static inline void *keep(struct blocks *blocks, const void *message, size_t size)
{
	return memcpy(take(blocks, 1, size), message, size);
}

static inline ProtobufCBinaryData bytes_of(const char *text)
{
	return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

/* Returns the file's index for a string, not empty, that is stored after the profile's own. */
static inline uint32_t add_file_string(const struct profile *profile,
				       struct string_pool *more_strings, const char *text)
{
	return profile->strings.entries.count + string_pool_intern(more_strings, text) - 1;
}

void capture_pack_rows(struct blocks *blocks, const struct profile *profile,
		       struct string_pool *more_strings, Pvp__Capture *out);
