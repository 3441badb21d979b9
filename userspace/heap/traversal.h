/* Follows references breadth first, and visits each object once. */
#pragma once

#include "heap/recognition.h"

/* What a reference passes on to the object that it leads to. */
union traversal_tag {
	double chance; /* that the object it came from was in the sample */
	struct {
		uint32_t path;
		uint32_t attribute;
	};
};

struct traversal_step {
	uint64_t addr;
	union traversal_tag tag;
};

struct traversal {
	struct heap_types *types;
	void (*visit)(void *context, const struct heap_object *object, union traversal_tag tag);
	void *context;
	VEC(struct traversal_step) queue;
	uint32_t depth; /* of visits inside one another */
};

/* Passes over a word that points to no object in the heap, or to one that was reached before. */
void traversal_reach(struct traversal *traversal, uint64_t word, union traversal_tag tag);
/* Until nothing is queued. */
void traversal_run(struct traversal *traversal);

/* 0 if a word that may be a reference can't be one. From 3.14, a frame's have tags. */
static inline uint64_t traversal_address_in(const struct heap_view *view, uint64_t word)
{
	uint64_t addr = word & ~(uint64_t)view->interpreter.heap.frames.code_tag_mask;

	return addr % HEAP_OBJECT_ALIGNMENT ? 0 : addr;
}
