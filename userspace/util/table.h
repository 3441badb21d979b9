/*
 * A hash table whose entries sit in an array, in the order they were added, so that an index can
 * stand for an entry. An entry is a struct that begins with its key, which has no padding.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
	void *entries; /* moves when the table grows */
	uint32_t count;
	uint32_t entry_sz;
	uint32_t key_sz;
	uint32_t bucket_cnt;
	uint32_t *buckets; /* an entry's index plus one */
};

#define TABLE_OF(type)                                                                             \
	((struct table){ .entry_sz = sizeof(type), .key_sz = sizeof(((type *)0)->key) })

/* Of entries that are only their key. */
#define SET_OF(type) ((struct table){ .entry_sz = sizeof(type), .key_sz = sizeof(type) })

void *table_find(const struct table *table, const void *key);
/* These add a zeroed entry if the key is new. */
uint32_t table_intern(struct table *table, const void *key);
void *table_upsert(struct table *table, const void *key);
/* Frees its memory, and leaves it empty and usable. */
void table_clear(struct table *table);

static inline void *table_at(const struct table *table, uint32_t index)
{
	return (char *)table->entries + (size_t)index * table->entry_sz;
}

#define table_for_each(type, entry, table)                                                         \
	for (type *entry = (table)->entries;                                                       \
	     (entry) && (entry) < (type *)(table)->entries + (table)->count; (entry)++)
