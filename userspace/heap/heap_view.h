/*
 * One look at a running process's heap. All reads go through a cache of pages, so the fields of an
 * object and the blocks of a pool are of one moment. What can't be read is zeros.
 */
#pragma once

#include "cpython/interpreter.h"
#include "heap/heap_map.h"

#define HEAP_CACHED_PAGE_CNT 1024

struct heap_view {
	struct interpreter interpreter; /* a copy, whose reads go through the cache */
	const struct memory_reader *source;
	bool is_free_threaded;
	struct heap_map map;
	uint64_t page_addrs[HEAP_CACHED_PAGE_CNT];
	bool page_is_read[HEAP_CACHED_PAGE_CNT];
	uint64_t pages[HEAP_CACHED_PAGE_CNT][HEAP_PAGE_SZ / sizeof(uint64_t)];
};

struct heap_view *heap_view_new(const struct interpreter *interpreter,
				const struct memory_reader *source,
				const address_range_list *resident_runs);
void heap_view_free(struct heap_view *view);
/* Reads these bytes anew, in few system calls. A range too large to cache is cut short. */
void heap_view_load(struct heap_view *view, uint64_t addr, uint64_t size);

/* The aligned word that has this address. */
static inline uint64_t heap_word(struct heap_view *view, uint64_t addr)
{
	size_t index = addr / HEAP_PAGE_SZ % HEAP_CACHED_PAGE_CNT;

	if (view->page_addrs[index] != addr - addr % HEAP_PAGE_SZ)
		heap_view_load(view, addr, 1);
	return view->pages[index][addr % HEAP_PAGE_SZ / sizeof(uint64_t)];
}

/* The words that follow an object's header, from 0. */
static inline uint64_t heap_field(struct heap_view *view, uint64_t object_addr, int index)
{
	return heap_word(view, object_addr + view->interpreter.heap.tasks.object_sz +
				       index * sizeof(uint64_t));
}
