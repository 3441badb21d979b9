#include "heap/types.h"

#include "cpython/objects.h"
#include "util/text.h"

#define TYPE_IS_ON_HEAP (1UL << 9)
#define TYPE_IS_READY (1UL << 12)
#define TYPE_IS_COLLECTED (1UL << 14)
#define TYPE_IS_METATYPE (1UL << 31)
#define TYPE_HAS_MANAGED_WEAKREFS (1UL << 3) /* from 3.12 */

#define BASIC_SIZE_MAX (1 << 24)
#define ITEM_SIZE_MAX 4096
#define BASE_TYPES_MAX 64
#define METATYPES_MAX 8
#define STATIC_NAME_MAX_BYTES 256
/* Each of the two parts of a preheader. */
#define PREHEADER_PART_SZ 16

/* The bits that a count may have. Immortal counts are near 2^32, and 3.14 has flags above. */
#define COUNT_BITS 0x1ffffffffULL
#define COUNT_FLAG_BITS (0xffULL << 48)
/* Without the GIL, an object starts with its owner, its owner's count, and the others' count. */
#define OWNER_COUNT_OFF 8
#define SHARED_COUNT_OFF 16
#define SHARED_COUNT_SHIFT 2

static const struct {
	const char *name;
	enum object_shape shape;
} shapes[] = {
	{ "float", SHAPE_NUMBER },
	{ "complex", SHAPE_NUMBER },
	{ "int", SHAPE_INT },
	{ "str", SHAPE_STR },
	{ "bytes", SHAPE_BYTES },
	{ "tuple", SHAPE_TUPLE },
	{ "list", SHAPE_LIST },
	{ "dict", SHAPE_DICT },
	{ "frozendict", SHAPE_DICT },
	{ "collections.OrderedDict", SHAPE_ORDERED_DICT },
	{ "_queue.SimpleQueue", SHAPE_SIMPLE_QUEUE },
	{ "_io.StringIO", SHAPE_STRING_IO },
	{ "set", SHAPE_SET },
	{ "frozenset", SHAPE_SET },
	{ "collections.deque", SHAPE_DEQUE },
	{ "bytearray", SHAPE_BYTEARRAY },
	{ "array.array", SHAPE_ARRAY },
	{ "numpy.ndarray", SHAPE_NDARRAY },
	{ "generator", SHAPE_GENERATOR },
	{ "coroutine", SHAPE_GENERATOR },
	{ "async_generator", SHAPE_GENERATOR },
	{ "frame", SHAPE_FRAME },
	{ "weakref", SHAPE_WEAKREF },
	{ "weakref.ReferenceType", SHAPE_WEAKREF },
	{ "weakproxy", SHAPE_WEAKREF },
	{ "weakref.ProxyType", SHAPE_WEAKREF },
	{ "weakcallableproxy", SHAPE_WEAKREF },
	{ "weakref.CallableProxyType", SHAPE_WEAKREF },
	{ "type", SHAPE_CLASS },
};

bool heap_has_references(struct heap_view *view, uint64_t addr)
{
	if (view->is_free_threaded)
		return (int64_t)(heap_word(view, addr + OWNER_COUNT_OFF) >> 32) +
			       ((int64_t)heap_word(view, addr + SHARED_COUNT_OFF) >>
				SHARED_COUNT_SHIFT) >
		       0;

	uint64_t word = heap_word(view, addr);
	uint64_t bits = COUNT_BITS | (view->interpreter.heap.minor >= 14 ? COUNT_FLAG_BITS : 0);

	return (word & COUNT_BITS) && !(word & ~bits);
}

struct heap_types *heap_types_new(struct heap_view *view, struct string_pool *names)
{
	struct heap_types *types = alloc_zeroed(1, sizeof(*types));

	types->view = view;
	types->names = names;
	types->metatype_addr =
		py_type_of(&view->interpreter.heap, view->interpreter.runtime.code_type_addr);
	types->known = TABLE_OF(struct heap_type_entry);
	return types;
}

void heap_types_free(struct heap_types *types)
{
	table_for_each(struct heap_type_entry, entry, &types->known)
		free((void *)entry->type);
	table_clear(&types->known);
	free(types);
}

static bool is_instance_of_type(const struct heap_types *types, uint64_t addr)
{
	const struct py_heap *heap = &types->view->interpreter.heap;

	for (int i = 0; i < METATYPES_MAX; i++) {
		addr = py_type_of(heap, addr);
		if (!(py_word(heap, addr, heap->objects.type_flags) & TYPE_IS_METATYPE))
			return false;
		if (addr == types->metatype_addr)
			return true;
	}
	return false;
}

static char *read_c_name(const struct py_heap *heap, uint64_t type_addr)
{
	uint64_t addr = py_word(heap, type_addr, heap->tasks.type_name);
	char name[STATIC_NAME_MAX_BYTES];
	size_t length = 0;

	while (length < sizeof(name) && (name[length] = (char)py_byte(heap, addr + length)))
		length++;
	return text_from_bytes(name, length);
}

/* That of its nearest base with one. A class statement's type has no dot in this name. */
static enum object_shape read_shape(const struct py_heap *heap, uint64_t addr)
{
	enum object_shape shape = SHAPE_PLAIN;

	for (int i = 0; addr && shape == SHAPE_PLAIN && i < BASE_TYPES_MAX; i++) {
		char *name = read_c_name(heap, addr);
		bool is_built_in =
			strchr(name, '.') ||
			!(py_word(heap, addr, heap->objects.type_flags) & TYPE_IS_ON_HEAP);

		for (size_t k = 0; is_built_in && k < ARRAY_LEN(shapes); k++) {
			if (!strcmp(name, shapes[k].name))
				shape = shapes[k].shape;
		}
		free(name);
		addr = py_word(heap, addr, heap->tasks.type_base);
	}
	return shape;
}

uint64_t heap_type_dict_addr(struct heap_view *view, const struct heap_type *type)
{
	/* tp_dict follows tp_base. */
	return type->flags & TYPE_IS_ON_HEAP
		       ? heap_word(view,
				   type->addr + view->interpreter.heap.tasks.type_base + WORD_BYTES)
		       : 0;
}

static char *read_name(struct heap_view *view, const struct heap_type *type)
{
	const struct interpreter *interpreter = &view->interpreter;
	uint64_t dict_addr = heap_type_dict_addr(view, type);
	/* ht_qualname comes just before the shared keys. */
	char *own =
		dict_addr
			? py_read_str(interpreter,
				      heap_word(view,
						type->addr - WORD_BYTES +
							interpreter->heap.objects.type_shared_keys))
			: NULL;

	if (!own)
		return read_c_name(&interpreter->heap, type->addr);

	char *module = py_read_str(interpreter, py_dict_get(interpreter, dict_addr, "__module__"));
	char *name = module && strcmp(module, "builtins") != 0 ? alloc_format("%s.%s", module, own)
							       : alloc_string(own);

	free(module);
	free(own);
	return name;
}

static const struct heap_type *read_type(struct heap_types *types, uint64_t addr)
{
	struct heap_view *view = types->view;
	const struct py_heap *heap = &view->interpreter.heap;
	uint64_t flags = heap_word(view, addr + heap->objects.type_flags);
	uint64_t basic_sz = heap_word(view, addr + heap->objects.type_basic_sz);
	uint64_t item_sz = heap_word(view, addr + heap->objects.type_basic_sz + WORD_BYTES);

	if (!(flags & TYPE_IS_READY) || basic_sz < (uint64_t)heap->tasks.object_sz ||
	    basic_sz > BASIC_SIZE_MAX || item_sz > ITEM_SIZE_MAX ||
	    !heap_has_references(view, addr) || !is_instance_of_type(types, addr))
		return NULL;

	bool is_managed = flags & (heap->objects.managed_dict_flag |
				   (heap->minor >= 12 ? TYPE_HAS_MANAGED_WEAKREFS : 0));
	bool has_links = flags & TYPE_IS_COLLECTED && !view->is_free_threaded;
	struct heap_type type = {
		.addr = addr,
		.flags = flags,
		.basic_sz = basic_sz,
		.item_sz = item_sz,
		.preheader_sz = (is_managed + has_links) * PREHEADER_PART_SZ,
		.is_collected = has_links,
		.has_attributes = flags & heap->objects.managed_dict_flag ||
				  heap_word(view, addr + heap->objects.type_dict_offset),
		.shape = read_shape(heap, addr),
		.index = types->known.count,
	};
	char *name = read_name(view, &type);
	struct heap_type_entry *entry = table_upsert(&types->known, &addr);

	type.name = string_pool_intern(types->names, *name ? name : "<unnamed>");
	free(name);
	return entry->type = alloc_copy(&type, sizeof(type));
}

const struct heap_type *heap_types_find(struct heap_types *types, uint64_t addr)
{
	struct heap_type_entry *recent =
		&types->recent[addr / HEAP_OBJECT_ALIGNMENT % RECENT_TYPE_CNT];

	if (addr % WORD_BYTES || addr < HEAP_PAGE_SZ)
		return NULL;
	if (recent->key != addr) {
		const struct heap_type_entry *known = table_find(&types->known, &addr);

		*recent = (struct heap_type_entry){ addr,
						    known ? known->type : read_type(types, addr) };
	}
	return recent->type;
}
