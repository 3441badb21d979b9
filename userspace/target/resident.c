#include "target/resident.h"

#include "target/modules.h"
#include "target/proc.h"

#include <fcntl.h>
#include <unistd.h>

#define RUN_MAX_PAGES 256
#define PAGE_IS_PRESENT (1ULL << 63)

struct heap_visit {
	const struct process_memory *memory;
	bool (*visit)(void *context, uint64_t addr, const uint8_t *bytes, size_t size);
	void *context;
	int pagemap_fd;
	uint8_t *bytes;
};

/* Returns whether to go on. A page that has gone meanwhile is passed over. */
static bool visit_pages(const struct heap_visit *heap, uint64_t addr, size_t page_cnt)
{
	uint64_t entries[RUN_MAX_PAGES];
	ssize_t read_sz = pread(heap->pagemap_fd, entries, page_cnt * sizeof(*entries),
				(off_t)(addr / ARCH_PAGE_SZ * sizeof(*entries)));

	page_cnt = read_sz > 0 ? read_sz / sizeof(*entries) : 0;
	for (size_t first = 0, end = 0; first < page_cnt; first = ++end) {
		while (end < page_cnt && entries[end] & PAGE_IS_PRESENT)
			end++;

		uint64_t run_addr = addr + first * ARCH_PAGE_SZ;
		size_t size = (end - first) * ARCH_PAGE_SZ;

		if (size && memory_read(&heap->memory->reader, heap->bytes, size, run_addr) &&
		    !heap->visit(heap->context, run_addr, heap->bytes, size))
			return false;
	}
	return true;
}

void resident_visit_heap(const struct process_memory *memory,
			 bool (*visit)(void *context, uint64_t addr, const uint8_t *bytes,
				       size_t size),
			 void *context)
{
	struct heap_visit heap = { memory, visit, context,
				   open(proc_path(memory->pid, "pagemap").text,
					O_RDONLY | O_CLOEXEC),
				   alloc_zeroed(RUN_MAX_PAGES, ARCH_PAGE_SZ) };
	address_range_list ranges = modules_read_heap(memory->pid);
	bool goes_on = heap.pagemap_fd >= 0;

	vec_for_each(range, &ranges) {
		for (uint64_t addr = range->start_addr; goes_on && addr < range->end_addr;
		     addr += RUN_MAX_PAGES * ARCH_PAGE_SZ)
			goes_on = visit_pages(
				&heap, addr,
				min_u64((range->end_addr - addr) / ARCH_PAGE_SZ, RUN_MAX_PAGES));
	}
	if (heap.pagemap_fd >= 0)
		close(heap.pagemap_fd);
	free(ranges.items);
	free(heap.bytes);
}
