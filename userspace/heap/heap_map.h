/* For each page of a process's heap: whether it is resident, and which allocator has it. */
#pragma once

#include "target/resident.h"
#include "util/table.h"

/* The unit of this folder's own books. A page of the kernel's is one or more of these. */
#define HEAP_PAGE_SZ 4096
#define HEAP_OBJECT_ALIGNMENT 16
#define HEAP_REGION_PAGE_CNT 512
#define HEAP_REGION_SZ ((uint64_t)HEAP_REGION_PAGE_CNT * HEAP_PAGE_SZ)
#define HEAP_RECENT_REGION_CNT 4096

/* What a page is used for. Any greater number is the size of its pool's blocks. */
enum heap_page_use {
	PAGE_NOT_IN_HEAP, /* or not resident */
	PAGE_OF_MALLOC,
	PAGE_OF_EMPTY_POOL,
};

struct heap_region {
	uint32_t page_uses[HEAP_REGION_PAGE_CNT];
	uint8_t *marks; /* a bit for each possible object, from the first that is marked */
};

struct heap_region_entry {
	uint64_t key; /* its address divided by its size */
	struct heap_region *region;
};

struct heap_map {
	struct table regions;
	struct heap_region_entry recent[HEAP_RECENT_REGION_CNT];
	struct address_range extent;
	uint64_t resident_bytes;
	uint64_t pool_bytes; /* of those */
};

/* Every page starts as PAGE_OF_MALLOC. */
void heap_map_init(struct heap_map *map, const address_range_list *resident_runs);
void heap_map_free(struct heap_map *map);
void heap_map_add_pool(struct heap_map *map, uint64_t addr, uint64_t size, uint32_t use);
uint64_t heap_map_resident_bytes(struct heap_map *map, uint64_t addr, uint64_t size);
/* Returns whether it was marked before. The address must be in the heap. */
bool heap_map_mark(struct heap_map *map, uint64_t addr);
bool heap_map_is_marked(struct heap_map *map, uint64_t addr);
void heap_map_clear_marks(struct heap_map *map);

/* Inline, since every word of the heap is looked up. */
static inline struct heap_region *heap_map_region(struct heap_map *map, uint64_t addr)
{
	uint64_t key = addr / HEAP_REGION_SZ;
	struct heap_region_entry *recent = &map->recent[key % HEAP_RECENT_REGION_CNT];

	if (addr < map->extent.start_addr || addr >= map->extent.end_addr)
		return NULL;
	if (recent->key != key) {
		const struct heap_region_entry *entry = table_find(&map->regions, &key);

		*recent = (struct heap_region_entry){ key, entry ? entry->region : NULL };
	}
	return recent->region;
}

static inline uint32_t heap_map_page_use(struct heap_map *map, uint64_t addr)
{
	const struct heap_region *region = heap_map_region(map, addr);

	return region ? region->page_uses[addr % HEAP_REGION_SZ / HEAP_PAGE_SZ] : PAGE_NOT_IN_HEAP;
}

/* 0 outside the pools. */
static inline uint32_t heap_map_block_size(struct heap_map *map, uint64_t addr)
{
	uint32_t use = heap_map_page_use(map, addr);

	return use > PAGE_OF_EMPTY_POOL ? use : 0;
}
