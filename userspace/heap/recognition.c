/*
 * Nothing marks a block as an object. It is taken for one if it has a count of references, then
 * the address of a ready type, at the offset that this type's objects have, and if it fits.
 */
#include "heap/recognition.h"

#include "walk/objects.h"

#define PREHEADER_MAX_SZ 32
#define OBJECT_MAX_SZ (1ULL << 40)
#define INT_TAG_BITS 3
#define STR_IS_COMPACT 8
#define STR_IS_ASCII 16
/* A datetime without a time zone is a word shorter than its type says. */
#define SHORTFALL_MAX_SZ 8
/* Under PYTHONMALLOC=debug or -X dev, a block starts with its size, a letter and this filling. */
#define DEBUG_PREFIX_SZ 16
#define DEBUG_FILLING 0xfdfdfdfdfdfdfdULL
/* No program is mapped below it. */
#define LOWEST_POINTER 0x400000

/* UINT64_MAX if it is no str. */
static uint64_t str_size(struct heap_view *view, const struct heap_object *object)
{
	const struct py_layout *layout = &view->interpreter.heap.frames;
	uint32_t state =
		heap_word(view, object->addr + layout->str_state) >> layout->str_kind_shift;
	uint64_t length = heap_word(view, object->addr + layout->str_length), char_sz = state & 7;

	if (!(state & STR_IS_COMPACT))
		return object->type->basic_sz;
	if (length > OBJECT_MAX_SZ || (char_sz != 1 && char_sz != 2 && char_sz != 4))
		return UINT64_MAX;
	return (state & STR_IS_ASCII ? layout->str_ascii_data : layout->str_compact_data) +
	       (length + 1) * char_sz;
}

static uint64_t own_size(struct heap_view *view, const struct heap_object *object)
{
	const struct heap_type *type = object->type;
	uint64_t minor = view->interpreter.heap.minor;

	if (type->shape == SHAPE_STR)
		return str_size(view, object);
	/* These have items, but keep no count of them. */
	if (!type->item_sz || type->shape == SHAPE_GENERATOR ||
	    (type->shape == SHAPE_FRAME && minor >= 11))
		return type->basic_sz;

	uint64_t item_cnt = heap_field(view, object->addr, 0);

	if (type->shape == SHAPE_INT)
		item_cnt = minor >= 12 ? item_cnt >> INT_TAG_BITS : min_u64(item_cnt, -item_cnt);
	return item_cnt > OBJECT_MAX_SZ ? UINT64_MAX : type->basic_sz + item_cnt * type->item_sz;
}

static const struct heap_type *live_type_at(struct heap_types *types, uint64_t addr)
{
	struct heap_view *view = types->view;

	return heap_has_references(view, addr)
		       ? heap_types_find(
				 types,
				 heap_word(view, addr + view->interpreter.heap.frames.object_type))
		       : NULL;
}

/* In a program at a fixed address, the items [None, int] of a list look like a count and a type. */
static bool starts_with_reference(struct heap_types *types, uint64_t addr)
{
	uint64_t word = heap_word(types->view, addr);

	return !types->view->is_free_threaded && word >= LOWEST_POINTER && !(word % WORD_BYTES) &&
	       live_type_at(types, word);
}

static bool recognise(struct heap_types *types, uint64_t addr, uint64_t room_sz,
		      struct heap_object *out)
{
	*out = (struct heap_object){ addr, live_type_at(types, addr) };
	if (!out->type || starts_with_reference(types, addr))
		return false;
	out->size = own_size(types->view, out);
	/* An extension's type may have items without a count in the usual place. */
	if (out->size > room_sz && out->type->shape == SHAPE_PLAIN)
		out->size = out->type->basic_sz;
	if (out->size > room_sz + SHORTFALL_MAX_SZ)
		return false;
	out->size = min_u64(out->size, room_sz);
	return true;
}

bool heap_object_at(struct heap_types *types, uint64_t addr, struct heap_object *out)
{
	struct heap_map *map = &types->view->map;
	uint64_t block_sz = heap_map_block_size(map, addr);

	return recognise(types, addr,
			 block_sz && block_sz <= HEAP_PAGE_SZ
				 ? block_sz
				 : min_u64(map->extent.end_addr - addr, OBJECT_MAX_SZ),
			 out);
}

bool heap_object_in_block(struct heap_types *types, uint64_t block_addr, uint64_t block_sz,
			  struct heap_object *out)
{
	struct heap_view *view = types->view;
	uint64_t end_addr = block_addr + block_sz,
		 header_sz = view->interpreter.heap.tasks.object_sz;

	if (block_sz > DEBUG_PREFIX_SZ &&
	    heap_word(view, block_addr + WORD_BYTES) >> 8 == DEBUG_FILLING)
		block_addr += DEBUG_PREFIX_SZ;
	/* The first match decides: further on, a tuple's length and first item can look like one.
	 */
	for (uint64_t off = 0; off <= PREHEADER_MAX_SZ && block_addr + off + header_sz <= end_addr;
	     off += HEAP_OBJECT_ALIGNMENT) {
		if (recognise(types, block_addr + off, end_addr - block_addr - off, out) &&
		    out->type->preheader_sz == off)
			return true;
	}
	return false;
}
