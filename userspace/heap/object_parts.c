#include "heap/object_parts.h"

#include "walk/coroutines.h"

#define BUFFER_MAX_SZ (1ULL << 40)
#define STR_IS_COMPACT 8
#define STR_IS_ASCII 16
#define FRAME_SLOTS_MAX 4096
#define ARRAY_ITEM_SIZE_OFF 4
#define DEQUE_BLOCK_ITEM_CNT 64
#define NDARRAY_AXES_MAX 64
#define NDARRAY_OWNS_DATA 4
/* From 3.13, values start with a byte for their capacity, and then one for whether they are inline.
 */
#define VALUES_ARE_INLINE_OFF 2
#define SHARED_KEYS_MAX 64

/* Places among the words after an object's header. They are the same in every release. */
enum {
	LIST_LENGTH,
	LIST_ITEMS,
	LIST_CAPACITY
};
enum {
	DEQUE_LENGTH,
	DEQUE_FIRST_BLOCK,
	DEQUE_LAST_BLOCK,
	DEQUE_FIRST_INDEX
};
enum {
	BYTEARRAY_LENGTH,
	BYTEARRAY_CAPACITY,
	BYTEARRAY_DATA
};
enum {
	ARRAY_LENGTH,
	ARRAY_DATA,
	ARRAY_CAPACITY,
	ARRAY_ITEM_TYPE
};
enum {
	NDARRAY_DATA,
	NDARRAY_AXIS_CNT,
	NDARRAY_SHAPE,
	NDARRAY_STRIDES,
	NDARRAY_BASE,
	NDARRAY_DTYPE,
	NDARRAY_FLAGS
};
enum {
	DTYPE_SCALAR_TYPE,
	DTYPE_KIND
};
enum {
	FRAME_OBJECT_BACK,
	FRAME_OBJECT_FRAME
};

enum {
	DICT_LENGTH
};
enum {
	SIMPLE_QUEUE_ITEMS = 3,
	SIMPLE_QUEUE_CAPACITY
}; /* from 3.13; before, it has a list */
enum {
	STRING_IO_TEXT,
	STRING_IO_CAPACITY = 3
};
/* Among the words after its dict, and in each of its nodes. */
enum {
	ORDER_FIRST_NODE,
	ORDER_INDEX = 2,
	ORDER_INDEX_SIZE
};
enum {
	ORDER_NODE_NEXT = 2,
	ORDER_NODE_WORD_CNT = 4
};

struct parts {
	struct heap_view *view;
	const struct py_heap *heap;
	const struct heap_object *object;
	const struct part_visitor *visitor;
};

static uint64_t field(const struct parts *parts, int index)
{
	return heap_field(parts->view, parts->object->addr, index);
}

static uint64_t word_at(const struct parts *parts, int64_t off)
{
	return heap_word(parts->view, parts->object->addr + off);
}

static void add_references(const struct parts *parts, uint64_t addr, uint64_t count)
{
	parts->visitor->visit(parts->visitor->context,
			      &(struct object_part){ addr, 0, addr, count });
}

/* A size that can't be true means that the object was changing, and the part is left out. */
static void add_part(const struct parts *parts, struct object_part part)
{
	uint64_t block_sz = heap_map_block_size(&parts->view->map, part.addr);

	if (!part.addr || part.size > BUFFER_MAX_SZ ||
	    is_static_object(&parts->view->interpreter.runtime, part.addr))
		return;
	/* A larger block is resident only as far as it is used. */
	if (block_sz && block_sz <= HEAP_PAGE_SZ)
		part.size = block_sz;
	part.reference_cnt = min_u64(part.reference_cnt, part.size / WORD_BYTES);
	parts->visitor->visit(parts->visitor->context, &part);
}

static void add_array(const struct parts *parts, uint64_t addr, uint64_t capacity, uint64_t item_sz,
		      uint64_t reference_cnt)
{
	if (capacity && capacity <= BUFFER_MAX_SZ / max_u64(item_sz, 1))
		add_part(parts,
			 (struct object_part){ addr, capacity * item_sz, addr, reference_cnt });
}

static bool needs_no_read(const struct parts *parts, uint64_t addr)
{
	uint64_t block_sz = heap_map_block_size(&parts->view->map, addr);

	return parts->visitor->skips_references_in_pools && block_sz && block_sz <= HEAP_PAGE_SZ;
}

static void add_values(const struct parts *parts, uint64_t values_addr, uint64_t keys_addr)
{
	const struct py_object_layout *layout = &parts->heap->objects;
	uint64_t count = needs_no_read(parts, values_addr)
				 ? 0
				 : min_u64(py_word(parts->heap, keys_addr, layout->keys_entry_cnt),
					   UINT16_MAX);

	add_part(parts,
		 (struct object_part){ values_addr, layout->values_items + count * WORD_BYTES,
				       values_addr + layout->values_items, count });
}

static void add_dict(const struct parts *parts)
{
	const struct py_heap *heap = parts->heap;
	uint64_t keys_addr = word_at(parts, heap->objects.dict_keys);
	uint64_t values_addr = word_at(parts, heap->objects.dict_values);
	struct py_entries entries = { 0 };

	/* The keys are then its class's, and inline values are part of the instance. */
	if (values_addr) {
		if (heap->minor < 13 || !py_byte(heap, values_addr + VALUES_ARE_INLINE_OFF))
			add_values(parts, values_addr, keys_addr);
		return;
	}
	if (needs_no_read(parts, keys_addr)) {
		add_part(parts, (struct object_part){ keys_addr });
		return;
	}
	find_entries(heap, keys_addr, 0, &entries);

	/* The count of entries that are still free comes just before that of the used ones. */
	uint64_t free_cnt = py_word(heap, keys_addr, heap->objects.keys_entry_cnt - WORD_BYTES);
	uint64_t index_sz = entries.first_addr - keys_addr;

	if (entries.count && entries.count < index_sz && free_cnt < index_sz)
		add_part(parts, (struct object_part){
					keys_addr,
					index_sz + (entries.count + free_cnt) * entries.word_cnt *
							   WORD_BYTES,
					entries.first_addr, entries.count * entries.word_cnt });
}

static void add_dict_order(const struct parts *parts)
{
	const struct py_heap *heap = parts->heap;
	int first = (heap->objects.dict_values - heap->tasks.object_sz) / (int)WORD_BYTES + 1;
	uint64_t left_cnt =
		min_u64(field(parts, DICT_LENGTH), parts->view->map.resident_bytes / WORD_BYTES);

	add_array(parts, field(parts, first + ORDER_INDEX), field(parts, first + ORDER_INDEX_SIZE),
		  WORD_BYTES, 0);
	for (uint64_t addr = field(parts, first + ORDER_FIRST_NODE); addr && left_cnt--;
	     addr = heap_word(parts->view, addr + ORDER_NODE_NEXT * WORD_BYTES))
		add_array(parts, addr, ORDER_NODE_WORD_CNT, WORD_BYTES, 0);
}

static void add_managed_attributes(const struct parts *parts)
{
	const struct py_object_layout *layout = &parts->heap->objects;
	const struct heap_object *object = parts->object;
	uint64_t dict_word_addr = object->addr - layout->managed_dict_before;
	uint64_t values_addr =
		find_bare_values(parts->heap, object->addr, object->type->addr, object->type->flags,
				 heap_word(parts->view, dict_word_addr));

	add_references(parts, dict_word_addr, 1);
	if (!values_addr)
		return;
	if (object->type->flags & layout->inline_values_flag)
		add_references(parts, values_addr + layout->values_items,
			       min_u64(py_byte(parts->heap, values_addr), SHARED_KEYS_MAX));
	else
		add_values(parts, values_addr,
			   heap_word(parts->view, object->type->addr + layout->type_shared_keys));
}

/* One that isn't ASCII keeps its UTF-8 form once that is made. A subclass has its text apart. */
static void add_text(const struct parts *parts)
{
	const struct py_layout *layout = &parts->heap->frames;
	uint32_t state = word_at(parts, layout->str_state) >> layout->str_kind_shift;

	if (!(state & STR_IS_ASCII))
		add_array(parts, word_at(parts, layout->str_ascii_data + (int64_t)WORD_BYTES),
			  word_at(parts, layout->str_ascii_data) + 1, 1, 0);
	if (!(state & STR_IS_COMPACT))
		add_array(parts, word_at(parts, layout->str_compact_data),
			  word_at(parts, layout->str_length) + 1, state & 7, 0);
}

static void add_set_table(const struct parts *parts)
{
	uint64_t table_addr = word_at(parts, parts->heap->tasks.set_table);
	uint64_t word_cnt = 2 * (word_at(parts, parts->heap->tasks.set_mask) + 1);

	if (table_addr - parts->object->addr >= parts->object->size)
		add_array(parts, table_addr, word_cnt, WORD_BYTES, word_cnt);
}

/* A block has a link to the one before, its items, and a link to the next. */
static void add_deque_blocks(const struct parts *parts)
{
	uint64_t left_cnt = field(parts, DEQUE_LENGTH), index = field(parts, DEQUE_FIRST_INDEX);
	uint64_t addr = field(parts, DEQUE_FIRST_BLOCK);

	if (index >= DEQUE_BLOCK_ITEM_CNT ||
	    left_cnt > parts->view->map.resident_bytes / WORD_BYTES)
		return;
	do {
		uint64_t item_cnt = min_u64(left_cnt, DEQUE_BLOCK_ITEM_CNT - index);

		add_part(parts, (struct object_part){ addr, (DEQUE_BLOCK_ITEM_CNT + 2) * WORD_BYTES,
						      addr + (index + 1) * WORD_BYTES, item_cnt });
		left_cnt -= item_cnt;
		index = 0;
	} while (left_cnt &&
		 (addr = heap_word(parts->view, addr + (DEQUE_BLOCK_ITEM_CNT + 1) * WORD_BYTES)));
}

static void add_array_items(const struct parts *parts)
{
	uint64_t item_sz =
		py_byte(parts->heap, field(parts, ARRAY_ITEM_TYPE) + ARRAY_ITEM_SIZE_OFF);

	add_array(parts, field(parts, ARRAY_DATA), field(parts, ARRAY_CAPACITY), item_sz, 0);
}

/* An array that owns its data has no gaps, so its widest axis spans all of it. */
static void add_ndarray_data(const struct parts *parts)
{
	struct heap_view *view = parts->view;
	uint32_t axis_cnt = field(parts, NDARRAY_AXIS_CNT);
	uint64_t size = 0;

	if (!(field(parts, NDARRAY_FLAGS) & NDARRAY_OWNS_DATA) || axis_cnt > NDARRAY_AXES_MAX)
		return;
	for (uint64_t off = 0; off < axis_cnt * WORD_BYTES; off += WORD_BYTES) {
		uint64_t length = heap_word(view, field(parts, NDARRAY_SHAPE) + off);

		if (!length)
			return;
		if (length > 1 || axis_cnt == 1)
			size = max_u64(
				size,
				length * heap_word(view, field(parts, NDARRAY_STRIDES) + off));
	}

	bool has_objects = (char)heap_field(view, field(parts, NDARRAY_DTYPE), DTYPE_KIND) == 'O';

	add_array(parts, field(parts, NDARRAY_DATA), size, 1, has_objects ? size / WORD_BYTES : 0);
}

/* Slots above a frame's stack keep old pointers. A running frame doesn't say where that ends. */
static uint64_t used_slot_count(const struct parts *parts, uint64_t frame_addr)
{
	const struct py_heap *heap = parts->heap;
	const struct py_task_layout *layout = &heap->tasks;
	uint64_t slots_addr = frame_addr + layout->frame_locals, end_addr;

	if (layout->frame_stack_end != PY_ABSENT) {
		end_addr = py_word(heap, frame_addr, layout->frame_stack_end);
	} else {
		end_addr = layout->frame_stack_start == PY_ABSENT
				   ? slots_addr
				   : py_word(heap, frame_addr, layout->frame_stack_start);
		end_addr +=
			(int32_t)py_word(heap, frame_addr, layout->frame_stack_cnt) * WORD_BYTES;
	}
	/* Up to 3.9, a frame that has raised has no stack, and its traceback keeps its locals. */
	if (!end_addr && heap->minor < 10)
		end_addr = py_word(heap, frame_addr, layout->frame_stack_end - WORD_BYTES);

	uint64_t slot_cnt = (end_addr - slots_addr) / WORD_BYTES;

	return slot_cnt <= FRAME_SLOTS_MAX ? slot_cnt : 0;
}

/* 0 unless the object has a frame inside it that still holds its references. */
static uint64_t inner_frame(const struct parts *parts)
{
	const struct heap_object *object = parts->object;
	const struct py_heap *heap = parts->heap;

	if (object->type->shape == SHAPE_FRAME) {
		uint64_t addr = heap->minor < 11 ? object->addr : field(parts, FRAME_OBJECT_FRAME);

		return addr - object->addr <= object->size ? addr : 0;
	}
	if (object->type->shape != SHAPE_GENERATOR || heap->minor < 11 ||
	    read_state(heap, object->addr, 0) >= heap->tasks.state_executing)
		return 0;
	return coroutine_frame(heap, object->addr);
}

static void add_own_memory(const struct parts *parts)
{
	const struct heap_object *object = parts->object;
	const struct py_task_layout *layout = &parts->heap->tasks;
	enum object_shape shape = object->type->shape;
	uint64_t fields_addr = object->addr + layout->object_sz, frame_addr = inner_frame(parts);
	uint64_t end_addr = object->addr + object->size, references_end_addr = end_addr;

	/* Inline values have a word before them, and a byte each after. */
	if (object->type->flags & parts->heap->objects.inline_values_flag)
		end_addr += WORD_BYTES + py_byte(parts->heap, end_addr) * (WORD_BYTES + 1);
	if (frame_addr) {
		uint64_t slots_addr = frame_addr + layout->frame_locals;
		uint64_t slot_cnt = used_slot_count(parts, frame_addr);

		add_references(parts, slots_addr, slot_cnt);
		end_addr = max_u64(end_addr, slots_addr + slot_cnt * WORD_BYTES);
		/* Up to 3.10, the stack of blocks that follows is not initialised. */
		references_end_addr = frame_addr + parts->heap->frames.frame_instruction;
	} else if (shape == SHAPE_FRAME) {
		references_end_addr = fields_addr + FRAME_OBJECT_FRAME * WORD_BYTES;
	} else if (shape == SHAPE_GENERATOR && layout->generator_frame != PY_ABSENT) {
		references_end_addr = object->addr + layout->generator_frame;
	} else if (shape >= SHAPE_NUMBER && shape <= SHAPE_BYTES) {
		references_end_addr = fields_addr;
	}

	uint64_t start_addr = object->addr - object->type->preheader_sz;

	add_part(parts,
		 (struct object_part){ start_addr, end_addr - start_addr, fields_addr,
				       (max_u64(references_end_addr, fields_addr) - fields_addr) /
					       WORD_BYTES });
}

void object_visit_parts(struct heap_view *view, const struct heap_object *object,
			const struct part_visitor *visitor)
{
	const struct parts parts = { view, &view->interpreter.heap, object, visitor };

	add_own_memory(&parts);
	if (object->type->flags & parts.heap->objects.managed_dict_flag)
		add_managed_attributes(&parts);
	switch (object->type->shape) {
	case SHAPE_STR:
		add_text(&parts);
		break;
	case SHAPE_LIST:
		add_array(&parts, field(&parts, LIST_ITEMS), field(&parts, LIST_CAPACITY),
			  WORD_BYTES, field(&parts, LIST_LENGTH));
		break;
	case SHAPE_DICT:
		add_dict(&parts);
		break;
	case SHAPE_ORDERED_DICT:
		add_dict(&parts);
		add_dict_order(&parts);
		break;
	case SHAPE_SIMPLE_QUEUE:
		if (parts.heap->minor >= 13)
			add_array(&parts, field(&parts, SIMPLE_QUEUE_ITEMS),
				  field(&parts, SIMPLE_QUEUE_CAPACITY), WORD_BYTES,
				  field(&parts, SIMPLE_QUEUE_CAPACITY));
		break;
	case SHAPE_STRING_IO:
		add_array(&parts, field(&parts, STRING_IO_TEXT), field(&parts, STRING_IO_CAPACITY),
			  sizeof(uint32_t), 0);
		break;
	case SHAPE_SET:
		add_set_table(&parts);
		break;
	case SHAPE_DEQUE:
		add_deque_blocks(&parts);
		break;
	case SHAPE_BYTEARRAY:
		/* From 3.15 its data are in a bytes object, which is counted itself. */
		if (parts.heap->minor < 15)
			add_array(&parts, field(&parts, BYTEARRAY_DATA),
				  field(&parts, BYTEARRAY_CAPACITY), 1, 0);
		break;
	case SHAPE_ARRAY:
		add_array_items(&parts);
		break;
	case SHAPE_NDARRAY:
		add_ndarray_data(&parts);
		break;
	default:
		break;
	}
}
