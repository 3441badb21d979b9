#include "heap/heap_map.h"

#define MARKS_PER_REGION (HEAP_REGION_SZ / HEAP_OBJECT_ALIGNMENT)

void heap_map_init(struct heap_map *map, const address_range_list *resident_runs)
{
	*map = (struct heap_map){ .regions = TABLE_OF(struct heap_region_entry),
				  .extent.start_addr = UINT64_MAX };
	/* No address has this key. */
	memset(map->recent, 0xff, sizeof(map->recent));
	vec_for_each(run, resident_runs) {
		for (uint64_t addr = run->start_addr; addr < run->end_addr; addr += HEAP_PAGE_SZ) {
			struct heap_region_entry *entry =
				table_upsert(&map->regions, &(uint64_t){ addr / HEAP_REGION_SZ });

			if (!entry->region)
				entry->region = alloc_zeroed(1, sizeof(*entry->region));
			entry->region->page_uses[addr % HEAP_REGION_SZ / HEAP_PAGE_SZ] =
				PAGE_OF_MALLOC;
		}
		map->extent.start_addr = min_u64(map->extent.start_addr, run->start_addr);
		map->extent.end_addr = max_u64(map->extent.end_addr, run->end_addr);
		map->resident_bytes += run->end_addr - run->start_addr;
	}
}

void heap_map_free(struct heap_map *map)
{
	heap_map_clear_marks(map);
	table_for_each(struct heap_region_entry, entry, &map->regions)
		free(entry->region);
	table_clear(&map->regions);
}

void heap_map_add_pool(struct heap_map *map, uint64_t addr, uint64_t size, uint32_t use)
{
	for (uint64_t at = addr; at - addr < size; at += HEAP_PAGE_SZ) {
		if (heap_map_page_use(map, at) != PAGE_OF_MALLOC)
			continue;
		heap_map_region(map, at)->page_uses[at % HEAP_REGION_SZ / HEAP_PAGE_SZ] = use;
		map->pool_bytes += HEAP_PAGE_SZ;
	}
}

uint64_t heap_map_resident_bytes(struct heap_map *map, uint64_t addr, uint64_t size)
{
	uint64_t resident_bytes = 0;

	while (size) {
		bool is_near = heap_map_region(map, addr);
		uint64_t unit_sz = is_near ? HEAP_PAGE_SZ : HEAP_REGION_SZ;
		uint64_t step_sz = min_u64(size, unit_sz - addr % unit_sz);

		if (heap_map_page_use(map, addr))
			resident_bytes += step_sz;
		addr += step_sz;
		size -= step_sz;
	}
	return resident_bytes;
}

bool heap_map_is_marked(struct heap_map *map, uint64_t addr)
{
	const struct heap_region *region = heap_map_region(map, addr);
	uint64_t index = addr % HEAP_REGION_SZ / HEAP_OBJECT_ALIGNMENT;

	return region && region->marks && region->marks[index / 8] >> index % 8 & 1;
}

bool heap_map_mark(struct heap_map *map, uint64_t addr)
{
	struct heap_region *region = heap_map_region(map, addr);
	uint64_t index = addr % HEAP_REGION_SZ / HEAP_OBJECT_ALIGNMENT;
	bool was_marked = heap_map_is_marked(map, addr);

	if (!region->marks)
		region->marks = alloc_zeroed(MARKS_PER_REGION / 8, 1);
	region->marks[index / 8] |= 1 << index % 8;
	return was_marked;
}

void heap_map_clear_marks(struct heap_map *map)
{
	table_for_each(struct heap_region_entry, entry, &map->regions) {
		free(entry->region->marks);
		entry->region->marks = NULL;
	}
}
