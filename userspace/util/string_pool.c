#include "util/string_pool.h"

#include "util/alloc.h"

#include <string.h>
#include <xxhash.h>

struct pooled_string {
	struct {
		uint64_t hash;
		uint64_t collision_cnt;
	} key;
	char *text;
};

void string_pool_init(struct string_pool *pool)
{
	*pool = (struct string_pool){ TABLE_OF(struct pooled_string) };
	string_pool_intern(pool, "");
}

void string_pool_free(struct string_pool *pool)
{
	table_for_each(struct pooled_string, string, &pool->entries)
		free(string->text);
	table_clear(&pool->entries);
}

uint32_t string_pool_intern(struct string_pool *pool, const char *text)
{
	struct pooled_string wanted = { .key.hash = XXH3_64bits(text, strlen(text)) };

	for (;; wanted.key.collision_cnt++) {
		uint32_t index = table_intern(&pool->entries, &wanted.key);
		struct pooled_string *string = table_at(&pool->entries, index);

		if (!string->text) {
			string->text = alloc_string(text);
			pool->text_bytes += strlen(text);
		}
		if (!strcmp(string->text, text))
			return index;
	}
}

uint32_t string_pool_find(const struct string_pool *pool, const char *text)
{
	struct pooled_string wanted = { .key.hash = XXH3_64bits(text, strlen(text)) };
	const struct pooled_string *string;

	for (; (string = table_find(&pool->entries, &wanted.key)); wanted.key.collision_cnt++) {
		if (!strcmp(string->text, text))
			return string - (const struct pooled_string *)pool->entries.entries;
	}
	return 0;
}

const char *string_pool_at(const struct string_pool *pool, uint32_t index)
{
	return ((const struct pooled_string *)table_at(&pool->entries, index))->text;
}
