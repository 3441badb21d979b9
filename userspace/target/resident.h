/* Reads a process's memory as far as it is resident. No page is swapped in, mapped or made. */
#pragma once

#include "target/memory.h"
#include "target/modules.h"

#include <stdint.h>

struct resident_memory {
	struct memory_reader reader;
	const struct process_memory *memory;
	int pagemap_fd;
	code_mapping_list mappings; /* the private ones, when it was opened */
};

typedef VEC(struct address_range) address_range_list;
typedef VEC(uint64_t) address_list;

struct resident_sizes {
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
	uint64_t peak_bytes;	/* of their sum, since its program began */
	uint64_t swapped_bytes; /* not resident */
};

/* Close it either way. */
bool resident_open(struct resident_memory *resident, const struct process_memory *memory,
		   struct failure *failure);
void resident_close(struct resident_memory *resident);
/*
 * The runs of resident pages in its private, writable, anonymous mappings, in order of address.
 * The main thread's stack is left out, and so is what a mapping has below one of `stack_tops`.
 */
address_range_list resident_list_heap(const struct resident_memory *resident,
				      const address_list *stack_tops);
/* The kernel's own counts, which cost the process nothing. Fails for one that has ended. */
bool resident_read_sizes(pid_t pid, struct resident_sizes *out);
uint64_t resident_pages_to_bytes(uint64_t page_cnt);
