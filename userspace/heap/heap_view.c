#include "heap/heap_view.h"

#define LOAD_MAX_PAGES 256

static bool read_cached(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	struct heap_view *view =
		(void *)((char *)self - offsetof(struct heap_view, interpreter.memory.reader));

	for (uint8_t *to = out; size;) {
		size_t index = addr / HEAP_PAGE_SZ % HEAP_CACHED_PAGE_CNT;
		uint64_t off = addr % HEAP_PAGE_SZ, piece_sz = min_u64(size, HEAP_PAGE_SZ - off);

		heap_word(view, addr);
		if (!view->page_is_read[index])
			return false;
		to = mempcpy(to, (uint8_t *)view->pages[index] + off, piece_sz);
		addr += piece_sz;
		size -= piece_sz;
	}
	return true;
}

struct heap_view *heap_view_new(const struct interpreter *interpreter,
				const struct memory_reader *source,
				const address_range_list *resident_runs)
{
	struct heap_view *view = alloc_zeroed(1, sizeof(*view));

	view->interpreter = *interpreter;
	view->interpreter.memory.reader.read = read_cached;
	view->interpreter.heap.memory = &view->interpreter.memory.reader;
	view->source = source;
	view->is_free_threaded = interpreter->binary.layout->free_threaded;
	heap_map_init(&view->map, resident_runs);
	return view;
}

void heap_view_free(struct heap_view *view)
{
	heap_map_free(&view->map);
	free(view);
}

static bool load_pages(struct heap_view *view, uint64_t addr, size_t page_cnt)
{
	size_t first = addr / HEAP_PAGE_SZ % HEAP_CACHED_PAGE_CNT;
	bool is_read = memory_read(view->source, view->pages[first], page_cnt * HEAP_PAGE_SZ, addr);

	if (!is_read)
		memset(view->pages[first], 0, page_cnt * HEAP_PAGE_SZ);
	for (size_t i = 0; i < page_cnt; i++) {
		view->page_addrs[first + i] = addr + i * HEAP_PAGE_SZ;
		view->page_is_read[first + i] = is_read;
	}
	return is_read;
}

void heap_view_load(struct heap_view *view, uint64_t addr, uint64_t size)
{
	size_t left_cnt = min_u64((addr % HEAP_PAGE_SZ + size + HEAP_PAGE_SZ - 1) / HEAP_PAGE_SZ,
				  LOAD_MAX_PAGES);

	for (addr -= addr % HEAP_PAGE_SZ; left_cnt;) {
		size_t page_cnt =
			min_u64(left_cnt,
				HEAP_CACHED_PAGE_CNT - addr / HEAP_PAGE_SZ % HEAP_CACHED_PAGE_CNT);

		if (!load_pages(view, addr, page_cnt) && page_cnt > 1) {
			for (size_t i = 0; i < page_cnt; i++)
				load_pages(view, addr + i * HEAP_PAGE_SZ, 1);
		}
		addr += page_cnt * HEAP_PAGE_SZ;
		left_cnt -= page_cnt;
	}
}
