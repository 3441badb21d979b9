/* Strings, each stored once and known by its index. Index 0 is the empty string. */
#pragma once

#include "util/table.h"

struct string_pool {
	struct table entries;
	uint64_t text_bytes;
};

void string_pool_init(struct string_pool *pool);
void string_pool_free(struct string_pool *pool);
uint32_t string_pool_intern(struct string_pool *pool, const char *text);
/* 0 if it is not there. */
uint32_t string_pool_find(const struct string_pool *pool, const char *text);
const char *string_pool_at(const struct string_pool *pool, uint32_t index);
