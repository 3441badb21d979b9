#include "cpython/objects.h"

#include "util/text.h"
#include "walk/text.h"

#define INT_DIGIT_BITS 30
#define INT_DIGITS_MAX 5
#define INT_TAG_BITS 3
#define INT_TAG_NEGATIVE 2
#define DICT_MAX_ENTRIES 65536

static bool read_bytes(const struct interpreter *interpreter, void *out, size_t size, uint64_t addr)
{
	return memory_read(&interpreter->memory.reader, out, size, addr);
}

static const struct py_object_layout *object_layout(const struct interpreter *interpreter)
{
	return &interpreter->binary.layout->objects;
}

uint64_t py_read_word(const struct interpreter *interpreter, uint64_t object_addr, int64_t offset)
{
	return py_word(&interpreter->heap, object_addr, offset);
}

static bool read_characters(const struct interpreter *interpreter, uint64_t addr,
			    uint8_t data[NAME_MAX_BYTES], struct text_place *place)
{
	const struct py_layout *layout = &interpreter->runtime.layout;
	size_t header_sz = layout->str_compact_data + sizeof(uint64_t);
	struct object_copy header = { 0 };

	if (!py_is_instance(&interpreter->heap, addr, TYPE_IS_STR))
		return false;
	/* A short ASCII string may end, with its page, before the other kinds' header would. */
	if (!read_bytes(interpreter, header.bytes, header_sz, addr) &&
	    !read_bytes(interpreter, header.bytes, header_sz = layout->str_ascii_data, addr))
		return false;
	if (!locate_str(layout, header.bytes, header_sz, addr, place))
		return false;
	place->size = min_u64(place->size, NAME_MAX_BYTES);
	return read_bytes(interpreter, data, place->size, place->data_addr);
}

char *py_read_str(const struct interpreter *interpreter, uint64_t addr)
{
	uint8_t data[NAME_MAX_BYTES];
	struct text_place place;

	return read_characters(interpreter, addr, data, &place)
		       ? text_from_code_points(data, place.size, place.char_sz)
		       : NULL;
}

bool py_str_has_surrogates(const struct interpreter *interpreter, uint64_t addr)
{
	uint8_t data[NAME_MAX_BYTES];
	struct text_place place;

	return read_characters(interpreter, addr, data, &place) &&
	       text_has_surrogates(data, place.size, place.char_sz);
}

bool py_read_int(const struct interpreter *interpreter, uint64_t addr, struct py_int *out)
{
	const struct py_heap *heap = &interpreter->heap;
	uint64_t head = py_nth_field(heap, addr, 0);
	bool is_negative = heap->minor >= 12 ? (head & 3) == INT_TAG_NEGATIVE : (int64_t)head < 0;
	uint64_t digit_cnt = heap->minor >= 12 ? head >> INT_TAG_BITS : is_negative ? -head : head;
	uint32_t digits[INT_DIGITS_MAX];

	*out = (struct py_int){ 0, is_negative };
	if (!py_is_named_type(interpreter, addr, "int") || digit_cnt > INT_DIGITS_MAX ||
	    (digit_cnt && !memory_read(heap->memory, digits, digit_cnt * sizeof(*digits),
				       addr + heap->tasks.object_sz + WORD_BYTES)))
		return false;
	while (digit_cnt) {
		if (out->magnitude >> (128 - INT_DIGIT_BITS))
			return false;
		out->magnitude = out->magnitude << INT_DIGIT_BITS | digits[--digit_cnt];
	}
	return true;
}

uint64_t py_bytes_size(const struct interpreter *interpreter, uint64_t addr)
{
	return py_is_instance(&interpreter->heap, addr, TYPE_IS_BYTES)
		       ? py_read_word(interpreter, addr,
				      interpreter->runtime.layout.object_item_cnt)
		       : 0;
}

static bool str_equals(const struct interpreter *interpreter, uint64_t addr, const char *ascii)
{
	const struct py_layout *layout = &interpreter->runtime.layout;
	size_t length = strlen(ascii);
	struct object_copy copy;

	return layout->str_ascii_data + length <= OBJECT_MAX_BYTES &&
	       read_bytes(interpreter, copy.bytes, layout->str_ascii_data + length, addr) &&
	       field_u64(copy.bytes, layout->str_length) == length &&
	       !memcmp(copy.bytes + layout->str_ascii_data, ascii, length);
}

static void read_items(const struct interpreter *interpreter, const struct py_entries *entries,
		       struct py_items *out)
{
	if (!entries->count || entries->count > DICT_MAX_ENTRIES)
		return;

	size_t word_cnt = entries->word_cnt;
	uint64_t *words = alloc_resize(NULL, entries->count * word_cnt, sizeof(*words));
	bool is_read = read_bytes(interpreter, words, entries->count * word_cnt * sizeof(*words),
				  entries->first_addr);

	for (uint64_t i = 0; is_read && i < entries->count; i++) {
		const uint64_t *pair = words + (i + 1) * word_cnt - 2;
		struct py_item item = { word_cnt == 3 ? pair[-1] : 0, pair[0], pair[1] };

		if (entries->values_addr)
			item.value_addr = py_entry_value(&interpreter->heap, entries, i);
		if (item.key_addr && item.value_addr)
			vec_push(&out->items, item);
	}
	free(words);
}

void py_dict_items(const struct interpreter *interpreter, uint64_t dict_addr, struct py_items *out)
{
	struct py_entries entries;

	py_dict_entries(&interpreter->heap, dict_addr, &entries);
	read_items(interpreter, &entries, out);
}

uint64_t py_dict_stamp(const struct interpreter *interpreter, uint64_t dict_addr)
{
	const struct py_object_layout *layout = object_layout(interpreter);
	uint64_t keys_addr = py_read_word(interpreter, dict_addr, layout->dict_keys);

	return hash_pair(keys_addr, py_read_word(interpreter, keys_addr, layout->keys_entry_cnt));
}

/* Frees the items. */
static uint64_t take_value(const struct interpreter *interpreter, struct py_items *items,
			   const char *key)
{
	uint64_t value_addr = 0;

	vec_for_each(item, &items->items) {
		if (str_equals(interpreter, item->key_addr, key)) {
			value_addr = item->value_addr;
			break;
		}
	}
	free(items->items.items);
	return value_addr;
}

uint64_t py_dict_get(const struct interpreter *interpreter, uint64_t dict_addr, const char *key)
{
	struct py_items items = { 0 };

	py_dict_items(interpreter, dict_addr, &items);
	return take_value(interpreter, &items, key);
}

uint64_t py_instance_get(const struct interpreter *interpreter, uint64_t addr, const char *key)
{
	struct py_items items = { 0 };
	struct py_entries entries;

	py_instance_entries(&interpreter->heap, addr, &entries);
	read_items(interpreter, &entries, &items);
	return take_value(interpreter, &items, key);
}

uint64_t py_modules_addr(const struct interpreter *interpreter)
{
	return py_read_word(interpreter, interpreter_main_addr(interpreter),
			    object_layout(interpreter)->interp_modules);
}

uint64_t py_module_get(const struct interpreter *interpreter, const char *module, const char *key)
{
	uint64_t module_addr = py_dict_get(interpreter, py_modules_addr(interpreter), module);

	return py_dict_get(
		interpreter,
		py_read_word(interpreter, module_addr, object_layout(interpreter)->module_dict),
		key);
}

bool py_is_named_type(const struct interpreter *interpreter, uint64_t addr, const char *type_name)
{
	const struct py_heap *heap = &interpreter->heap;
	uint64_t name_addr = py_word(heap, py_type_of(heap, addr), heap->tasks.type_name);
	char name[32];
	size_t size = min_u64(strlen(type_name) + 1, sizeof(name));

	return name_addr && memory_read(heap->memory, name, size, name_addr) &&
	       !memcmp(name, type_name, size);
}
