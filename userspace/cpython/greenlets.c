/*
 * Nothing lists greenlets but the garbage collector. From greenlet 2, each points to a C++ object,
 * whose layout changes from release to release. While the greenlet is suspended, that object has
 * one frame object, its innermost, and greenlet keeps the chain from there whole.
 */
#include "cpython/greenlets.h"

#include "cpython/objects.h"

/* Each takes a read, so this many take a few seconds. */
#define SEARCHED_OBJECTS_MAX 2000000
#define BASE_TYPES_MAX 32
/* Places among the words after an object's header. */
#define GREENLET_IMPLEMENTATION 2
#define FRAME_OBJECT_FRAME 1
/* The frame is within these, and the object is larger, so a neighbour's is never taken for it. */
#define IMPLEMENTATION_WORD_CNT 20

struct judged_type {
	uint64_t key;
	bool is_greenlet;
};

struct search {
	const struct py_heap *heap;
	uint64_t greenlet_type_addr;
	struct table types;
	struct table *found;
};

static bool is_subtype(const struct py_heap *heap, uint64_t addr, uint64_t base_addr)
{
	for (int i = 0; i < BASE_TYPES_MAX && addr && addr != base_addr; i++)
		addr = py_word(heap, addr, heap->tasks.type_base);
	return addr == base_addr;
}

uint64_t py_greenlet_type(const struct interpreter *interpreter)
{
	return py_module_get(interpreter, "greenlet", "greenlet");
}

bool py_is_greenlet(const struct py_heap *heap, uint64_t greenlet_type_addr, uint64_t addr)
{
	return is_subtype(heap, py_type_of(heap, addr), greenlet_type_addr);
}

static void take_object(void *context, uint64_t addr, uint64_t type_addr)
{
	struct search *search = context;
	struct judged_type *type = table_find(&search->types, &type_addr);

	if (!type) {
		type = table_upsert(&search->types, &type_addr);
		type->is_greenlet = is_subtype(search->heap, type_addr, search->greenlet_type_addr);
	}
	if (type->is_greenlet)
		table_intern(search->found, &addr);
}

enum tracked_listing py_find_greenlets(const struct interpreter *interpreter, struct table *out)
{
	struct search search = { &interpreter->heap, py_greenlet_type(interpreter),
				 TABLE_OF(struct judged_type), out };
	enum tracked_listing listing =
		search.greenlet_type_addr
			? py_visit_tracked_objects(interpreter, SEARCHED_OBJECTS_MAX, take_object,
						   &search)
			: TRACKED_WHOLE;

	table_clear(&search.types);
	return listing;
}

static uint64_t find_top_frame(const struct interpreter *interpreter, uint64_t addr)
{
	const struct py_heap *heap = &interpreter->heap;
	uint64_t words[IMPLEMENTATION_WORD_CNT];

	if (!memory_read(heap->memory, words, sizeof(words),
			 py_nth_field(heap, addr, GREENLET_IMPLEMENTATION)))
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (py_is_named_type(interpreter, words[i], "frame"))
			return heap->minor < 11 ? words[i]
						: py_nth_field(heap, words[i], FRAME_OBJECT_FRAME);
	}
	return 0;
}

bool py_read_suspended_greenlet(const struct interpreter *interpreter, struct walk *walk,
				uint64_t addr)
{
	uint64_t frame_addr = find_top_frame(interpreter, addr);

	if (frame_addr)
		walker_read_chain(walk, interpreter->heap.memory, &interpreter->runtime,
				  frame_addr);
	return frame_addr;
}
