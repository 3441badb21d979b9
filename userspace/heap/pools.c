/*
 * Debian strips the symbol of pymalloc's list of arenas, and a list would change while it was
 * followed. So pools are found by their headers, which are at aligned addresses and have fields
 * that must agree. That also finds the pools of subinterpreters and of threads that have ended.
 */
#include "heap/pools.h"

#define PYMALLOC_SIZE_STEP 16
#define PYMALLOC_SIZE_CNT 32

#define SEGMENT_ALIGNMENT (32ULL << 20)
#define SLICE_SZ (64ULL << 10)
#define SEGMENT_SLICE_CNT (SEGMENT_ALIGNMENT / SLICE_SZ)
#define HUGE_BLOCK_SZ (1U << 31) /* stands for any greater size too */
#define FREE_LIST_FLAGS 3ULL
/* A sample of whole slices would meet a rare type too seldom. */
#define SAMPLED_PIECE_SZ (16ULL << 10)

struct pymalloc_header {
	uint64_t used_cnt;
	uint64_t free_list_addr;
	uint64_t neighbour_addrs[2];
	uint32_t arena_index;
	uint32_t size_index;
	uint32_t unused_off; /* blocks from here on have never been given out */
	uint32_t last_block_off;
};

/* These two are as CPython 3.13 and 3.14 build mimalloc without the GIL. */
struct mimalloc_segment {
	uint64_t origin[4];
	uint64_t size;
	uint64_t other_fields[23];
	uint64_t slice_cnt;
	uint64_t header_slice_cnt;
	uint64_t kind;
	uint64_t entry_cnt;
	uint64_t thread_id;
};

/* A segment's header goes on with one of these for each slice. A page is one or more slices. */
struct mimalloc_page {
	uint32_t slice_cnt;
	uint32_t slice_off;
	uint8_t : 3;
	uint8_t heap_tag : 4; /* 0 is the heap of PyMem_Malloc(), and the others hold objects */
	uint16_t block_cnt;
	uint32_t other_fields;
	uint64_t free_list_addr;
	uint32_t used_cnt;
	uint32_t block_sz;
	uint64_t local_free_list_addr;
	uint64_t foreign_free_list_addr;
	uint64_t links[6];
};

static uint64_t pymalloc_pool_size(const struct heap_view *view)
{
	return view->interpreter.heap.minor >= 10 ? 16384 : 4096;
}

static bool decode_pymalloc(const struct pymalloc_header *header, uint64_t addr, uint64_t pool_sz,
			    struct pool *out)
{
	uint64_t block_sz = (header->size_index + 1ULL) * PYMALLOC_SIZE_STEP;
	uint64_t carved_sz = header->unused_off - sizeof(*header);

	*out = (struct pool){ addr + sizeof(*header),
			      block_sz,
			      carved_sz / block_sz,
			      true,
			      { header->free_list_addr } };
	if (header->size_index >= PYMALLOC_SIZE_CNT ||
	    header->last_block_off != pool_sz - block_sz || carved_sz > pool_sz - sizeof(*header) ||
	    carved_sz % block_sz || (uint32_t)header->used_cnt > out->block_cnt ||
	    (header->free_list_addr && header->free_list_addr - addr >= pool_sz))
		return false;
	if (!(uint32_t)header->used_cnt)
		out->block_cnt = 0;
	return true;
}

static uint64_t slice_addr_of(uint64_t header_addr)
{
	uint64_t off = header_addr % SEGMENT_ALIGNMENT;

	return header_addr - off +
	       (off - sizeof(struct mimalloc_segment)) / sizeof(struct mimalloc_page) * SLICE_SZ;
}

static void decode_mimalloc(const struct mimalloc_page *page, uint64_t header_addr,
			    struct pool *out)
{
	uint64_t page_sz = page->slice_cnt * SLICE_SZ;
	uint64_t block_sz = page->block_sz < HUGE_BLOCK_SZ ? page->block_sz : page_sz;
	/* Small blocks start a little way in, to spread them over the CPU's cache. */
	uint64_t gap_sz = block_sz <= 64 ? 3 * block_sz : block_sz <= 512 ? block_sz : 0;
	bool is_in_use = page->used_cnt && !page->slice_off && block_sz >= sizeof(uint64_t) &&
			 gap_sz + page->block_cnt * block_sz <= page_sz;

	*out = (struct pool){
		slice_addr_of(header_addr) + gap_sz,
		block_sz,
		is_in_use ? page->block_cnt : 0,
		page->heap_tag,
		{ page->free_list_addr, page->local_free_list_addr,
		  page->foreign_free_list_addr & ~FREE_LIST_FLAGS },
	};
}

static void add_pool(struct heap_view *view, const struct pool *pool, struct address_range extent)
{
	heap_map_add_pool(&view->map, extent.start_addr, extent.end_addr - extent.start_addr,
			  pool->block_cnt ? min_u64(pool->block_sz, HUGE_BLOCK_SZ)
					  : PAGE_OF_EMPTY_POOL);
}

static void find_pymalloc_pool(struct heap_view *view, uint64_t addr, address_list *found)
{
	uint64_t pool_sz = pymalloc_pool_size(view);
	struct pymalloc_header header;
	struct pool pool;

	if (!memory_read(view->source, &header, sizeof(header), addr) ||
	    !decode_pymalloc(&header, addr, pool_sz, &pool))
		return;
	add_pool(view, &pool, (struct address_range){ addr, addr + pool_sz });
	vec_push(found, addr);
}

static void find_mimalloc_pages(struct heap_view *view, uint64_t addr, address_list *found)
{
	const struct memory_reader *memory = view->interpreter.heap.memory;
	struct mimalloc_segment segment;
	struct mimalloc_page page;
	struct pool pool;

	if (!memory_read(memory, &segment, sizeof(segment), addr) ||
	    segment.slice_cnt > UINT32_MAX || segment.size != segment.slice_cnt * SLICE_SZ ||
	    segment.entry_cnt != min_u64(segment.slice_cnt, SEGMENT_SLICE_CNT) ||
	    !segment.header_slice_cnt || segment.header_slice_cnt >= segment.entry_cnt)
		return;
	/* A page that is being split may look empty for a moment, and the next is then searched
	 * for. */
	for (uint64_t slice = segment.header_slice_cnt; slice < segment.entry_cnt;
	     slice += max_u64(page.slice_cnt, 1)) {
		uint64_t header_addr = addr + sizeof(segment) + slice * sizeof(page);
		uint64_t start_addr = addr + slice * SLICE_SZ;

		if (!memory_read(memory, &page, sizeof(page), header_addr) ||
		    page.slice_cnt > segment.slice_cnt - slice)
			page = (struct mimalloc_page){ 0 };
		decode_mimalloc(&page, header_addr, &pool);
		add_pool(view, &pool,
			 (struct address_range){
				 start_addr,
				 min_u64(start_addr + page.slice_cnt * SLICE_SZ,
					 max_u64(view->map.extent.end_addr, start_addr)) });
		/* Each slice of a free span may have become a page by the time it is visited. */
		uint64_t start_cnt = pool.block_cnt ? 1 : max_u64(page.slice_cnt, 1);

		for (uint64_t i = 0; i < min_u64(start_cnt, segment.entry_cnt - slice); i++)
			vec_push(found, header_addr + i * sizeof(page));
	}
}

address_list pools_find(struct heap_view *view)
{
	uint64_t alignment = view->is_free_threaded ? SEGMENT_ALIGNMENT : pymalloc_pool_size(view);
	address_list found = { 0 };

	table_for_each(const struct heap_region_entry, entry, &view->map.regions) {
		uint64_t start_addr = entry->key * HEAP_REGION_SZ;

		for (uint64_t addr = start_addr; addr - start_addr < HEAP_REGION_SZ;
		     addr += alignment) {
			if (addr % alignment ||
			    heap_map_page_use(&view->map, addr) != PAGE_OF_MALLOC)
				continue;
			if (view->is_free_threaded)
				find_mimalloc_pages(view, addr, &found);
			else
				find_pymalloc_pool(view, addr, &found);
		}
	}
	return found;
}

bool pool_has_large_blocks(struct heap_view *view, uint64_t header_addr)
{
	return view->is_free_threaded &&
	       heap_map_block_size(&view->map, slice_addr_of(header_addr)) > HEAP_PAGE_SZ;
}

uint32_t pool_piece_cnt(const struct heap_view *view)
{
	return view->is_free_threaded ? SLICE_SZ / SAMPLED_PIECE_SZ : 1;
}

static bool read_pool(struct heap_view *view, uint64_t header_addr, struct pool *out)
{
	struct pymalloc_header header;
	struct mimalloc_page page;

	if (!view->is_free_threaded) {
		heap_view_load(view, header_addr, pymalloc_pool_size(view));
		return memory_read(view->interpreter.heap.memory, &header, sizeof(header),
				   header_addr) &&
		       decode_pymalloc(&header, header_addr, pymalloc_pool_size(view), out);
	}
	if (!memory_read(view->source, &page, sizeof(page), header_addr))
		return false;
	decode_mimalloc(&page, header_addr, out);
	return true;
}

void pool_visit_blocks(struct heap_view *view, struct pool_piece piece, pool_block_visitor *visit,
		       void *context)
{
	bool is_free[UINT16_MAX + 1];
	struct pool pool;

	if (!read_pool(view, piece.header_addr, &pool) || !pool.block_cnt)
		return;

	uint64_t first = pool.block_cnt * piece.index / piece.count;
	uint64_t end = pool.block_cnt * (piece.index + 1) / piece.count;

	/* Of a large block, only the first words are needed. */
	if (view->is_free_threaded && pool.block_sz <= HEAP_PAGE_SZ)
		heap_view_load(view, pool.first_block_addr + first * pool.block_sz,
			       (end - first) * pool.block_sz);
	memset(is_free, 0, pool.block_cnt);
	for (size_t i = 0; i < ARRAY_LEN(pool.free_list_addrs); i++) {
		for (uint64_t addr = pool.free_list_addrs[i];; addr = heap_word(view, addr)) {
			uint64_t index = (addr - pool.first_block_addr) / pool.block_sz;

			if (index >= pool.block_cnt || is_free[index])
				break;
			is_free[index] = true;
		}
	}
	for (uint64_t index = first; index < end; index++) {
		if (!is_free[index])
			visit(context, &pool, pool.first_block_addr + index * pool.block_sz);
	}
}
