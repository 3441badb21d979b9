#include "util/side_table.h"

#include "util/alloc.h"

struct entry {
	uint64_t key;
	void *item;
};

struct side_table {
	struct table entries;
	size_t item_sz;
	void (*release)(void *item);
};

struct side_table *side_table_new(size_t item_sz, void (*release)(void *item))
{
	return alloc_copy(&(struct side_table){ TABLE_OF(struct entry), item_sz, release },
			  sizeof(struct side_table));
}

void side_table_free(struct side_table *table)
{
	side_table_prune(table, &SET_OF(uint64_t));
	free(table);
}

void *side_table_find(const struct side_table *table, uint64_t id)
{
	const struct entry *entry = table_find(&table->entries, &id);

	return entry ? entry->item : NULL;
}

void *side_table_get(struct side_table *table, uint64_t id)
{
	struct entry *entry = table_upsert(&table->entries, &id);

	if (!entry->item)
		entry->item = alloc_zeroed(1, table->item_sz);
	return entry->item;
}

void side_table_prune(struct side_table *table, const struct table *kept)
{
	struct table earlier = table->entries;

	table->entries = TABLE_OF(struct entry);
	table_for_each(struct entry, entry, &earlier) {
		if (table_find(kept, &entry->key)) {
			*(struct entry *)table_upsert(&table->entries, &entry->key) = *entry;
			continue;
		}
		if (table->release)
			table->release(entry->item);
		free(entry->item);
	}
	table_clear(&earlier);
}
