/* The memory that belongs to an object: its own, and the buffers that it alone points to. */
#pragma once

#include "heap/recognition.h"

struct object_part {
	uint64_t addr;
	uint64_t size; /* in a pool, that of its block */
	/* The words of it that may refer to other objects. */
	uint64_t references_addr;
	uint64_t reference_cnt;
};

struct part_visitor {
	void (*visit)(void *context, const struct object_part *part);
	void *context;
	/* For a caller that reads every pool anyway. It saves a read for each small dict. */
	bool skips_references_in_pools;
};

void object_visit_parts(struct heap_view *view, const struct heap_object *object,
			const struct part_visitor *visitor);
