/* One module's own data about threads or processes, by their ids. An item never moves. */
#pragma once

#include "util/table.h"

struct side_table;

/* `release`, which may be NULL, frees what an item points to. */
struct side_table *side_table_new(size_t item_sz, void (*release)(void *item));
void side_table_free(struct side_table *table);
void *side_table_find(const struct side_table *table, uint64_t id);
/* Adds a zeroed item if the id is new. */
void *side_table_get(struct side_table *table, uint64_t id);
/* Drops the items whose id is no key of `kept`. */
void side_table_prune(struct side_table *table, const struct table *kept);
