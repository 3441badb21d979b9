/*
 * A read of /proc/PID/mem faults a page in, so pagemap is asked just before each read. smaps is
 * never used: it holds the process's mmap lock while it walks a whole mapping.
 */
#include "target/resident.h"

#include "target/proc.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BATCH_PAGE_CNT 512
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_SWAPPED (1ULL << 62)
#define STATUS_MAX_BYTES 65536

static uint64_t page_sz(void)
{
	return getpagesize();
}

/* Returns how many it could read. */
static size_t read_entries(const struct resident_memory *resident, uint64_t addr, size_t page_cnt,
			   uint64_t entries[BATCH_PAGE_CNT])
{
	ssize_t read_sz = pread(resident->pagemap_fd, entries,
				min_u64(page_cnt, BATCH_PAGE_CNT) * sizeof(*entries),
				(off_t)(addr / page_sz() * sizeof(*entries)));

	return read_sz > 0 ? read_sz / sizeof(*entries) : 0;
}

static int compare_to_mapping(const void *key, const void *item)
{
	const struct module *mapping = &((const struct code_mapping *)item)->module;
	uint64_t addr = *(const uint64_t *)key;

	return addr < mapping->start_addr ? -1 : addr >= mapping->first_end_addr;
}

/* A page of a library that the process has never changed, such as one with a type's name. */
static bool read_from_file(const struct resident_memory *resident, void *out, uint64_t size,
			   uint64_t addr)
{
	const code_mapping_list *list = &resident->mappings;
	const struct code_mapping *mapping =
		list->count ? bsearch(&addr, list->items, list->count, sizeof(*list->items),
				      compare_to_mapping)
			    : NULL;
	int fd = mapping && mapping->module.inode
			 ? module_open(resident->memory->pid, &mapping->module)
			 : -1;

	if (fd < 0)
		return false;
	memset(out, 0, size);

	bool is_read = pread(fd, out, size,
			     (off_t)(mapping->file_off + addr - mapping->module.start_addr)) > 0;

	close(fd);
	return is_read;
}

static bool read_resident(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	const struct resident_memory *resident = (const struct resident_memory *)self;
	uint64_t entries[BATCH_PAGE_CNT];
	size_t page_cnt = (addr % page_sz() + size + page_sz() - 1) / page_sz();

	if (read_entries(resident, addr, page_cnt, entries) != page_cnt)
		return false;
	for (size_t i = 0; i < page_cnt; i++) {
		if (!(entries[i] & PAGE_IS_PRESENT))
			return page_cnt == 1 && !(entries[i] & PAGE_IS_SWAPPED) &&
			       read_from_file(resident, out, size, addr);
	}
	return memory_read(&resident->memory->reader, out, size, addr);
}

bool resident_open(struct resident_memory *resident, const struct process_memory *memory,
		   struct failure *failure)
{
	*resident = (struct resident_memory){
		.reader.read = read_resident,
		.memory = memory,
		.pagemap_fd = open(proc_path(memory->pid, "pagemap").text, O_RDONLY | O_CLOEXEC),
	};
	if (resident->pagemap_fd < 0 && errno == EACCES)
		return fail(failure,
			    "can't tell which pages of process %d are in memory: only its own user "
			    "may read /proc/%d/pagemap. Run as that user or with sudo, or add "
			    "CAP_DAC_READ_SEARCH.",
			    memory->pid, memory->pid);
	if (resident->pagemap_fd < 0)
		return proc_explain_errno(memory->pid, failure);
	resident->mappings = modules_read_private(memory->pid);
	return true;
}

void resident_close(struct resident_memory *resident)
{
	if (resident->pagemap_fd >= 0)
		close(resident->pagemap_fd);
	modules_free_code(&resident->mappings);
}

static void add_runs(const struct resident_memory *resident, uint64_t addr, uint64_t end_addr,
		     address_range_list *runs)
{
	uint64_t entries[BATCH_PAGE_CNT];
	size_t page_cnt;

	while (addr < end_addr &&
	       (page_cnt = read_entries(resident, addr, (end_addr - addr) / page_sz(), entries))) {
		for (size_t i = 0; i < page_cnt; i++, addr += page_sz()) {
			if (!(entries[i] & PAGE_IS_PRESENT))
				continue;
			if (!runs->count || runs->items[runs->count - 1].end_addr != addr)
				vec_push(runs, (struct address_range){ addr });
			runs->items[runs->count - 1].end_addr = addr + page_sz();
		}
	}
}

address_range_list resident_list_heap(const struct resident_memory *resident,
				      const address_list *stack_tops)
{
	address_range_list runs = { 0 };

	vec_for_each(mapping, &resident->mappings) {
		uint64_t start_addr = mapping->module.start_addr;
		uint64_t end_addr = mapping->module.first_end_addr;

		if (!mapping->is_writable || mapping->module.inode ||
		    !strcmp(mapping->module.path, "[stack]"))
			continue;
		vec_for_each(top_addr, stack_tops) {
			if (*top_addr >= start_addr && *top_addr < end_addr)
				start_addr = (*top_addr | (page_sz() - 1)) + 1;
		}
		add_runs(resident, start_addr, end_addr, &runs);
	}
	return runs;
}

static uint64_t kibibytes_after(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

bool resident_read_sizes(pid_t pid, struct resident_sizes *out)
{
	char *status = file_read_start(proc_path(pid, "status").text, STATUS_MAX_BYTES, NULL);
	bool has_memory = status && strstr(status, "\nRssAnon:");

	if (has_memory)
		*out = (struct resident_sizes){
			.anonymous_bytes = kibibytes_after(status, "\nRssAnon:"),
			.file_bytes = kibibytes_after(status, "\nRssFile:"),
			.shared_bytes = kibibytes_after(status, "\nRssShmem:"),
			.peak_bytes = kibibytes_after(status, "\nVmHWM:"),
			.swapped_bytes = kibibytes_after(status, "\nVmSwap:"),
		};
	free(status);
	return has_memory;
}

uint64_t resident_pages_to_bytes(uint64_t page_cnt)
{
	return page_cnt * page_sz();
}
