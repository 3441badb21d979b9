#include "util/table.h"

#include "util/alloc.h"

#include <string.h>
#include <xxhash.h>

static uint32_t *find_bucket(const struct table *table, const void *key)
{
	uint32_t mask = table->bucket_cnt - 1;

	for (uint32_t at = XXH3_64bits(key, table->key_sz) & mask;; at = (at + 1) & mask) {
		uint32_t *bucket = &table->buckets[at];

		if (!*bucket || !memcmp(table_at(table, *bucket - 1), key, table->key_sz))
			return bucket;
	}
}

static void grow(struct table *table)
{
	table->bucket_cnt = table->bucket_cnt ? 2 * table->bucket_cnt : 16;
	table->entries = alloc_resize(table->entries, table->bucket_cnt / 2, table->entry_sz);
	free(table->buckets);
	table->buckets = alloc_zeroed(table->bucket_cnt, sizeof(*table->buckets));
	for (uint32_t index = 0; index < table->count; index++)
		*find_bucket(table, table_at(table, index)) = index + 1;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t found = table->count ? *find_bucket(table, key) : 0;

	return found ? table_at(table, found - 1) : NULL;
}

uint32_t table_intern(struct table *table, const void *key)
{
	if (table->count >= table->bucket_cnt / 2)
		grow(table);

	uint32_t *bucket = find_bucket(table, key);

	if (!*bucket) {
		void *entry = table_at(table, table->count);

		memset(entry, 0, table->entry_sz);
		memcpy(entry, key, table->key_sz);
		*bucket = ++table->count;
	}
	return *bucket - 1;
}

void *table_upsert(struct table *table, const void *key)
{
	uint32_t index = table_intern(table, key);

	return table_at(table, index);
}

void table_clear(struct table *table)
{
	free(table->entries);
	free(table->buckets);
	*table = (struct table){ .entry_sz = table->entry_sz, .key_sz = table->key_sz };
}
