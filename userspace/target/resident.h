/* Reads a process's heap, as far as it is in memory. No page is swapped in or made. */
#pragma once

#include "target/memory.h"

#include <stdint.h>

/* Visits its private, writable, anonymous pages, in runs of whole pages, until told to stop. */
void resident_visit_heap(const struct process_memory *memory,
			 bool (*visit)(void *context, uint64_t addr, const uint8_t *bytes,
				       size_t size),
			 void *context);
