#include "cpython/objects.h"

#include "util/text.h"
#include "walk/text.h"

#define DICT_MAX_ENTRIES 65536
#define SET_MAX_SLOTS (1 << 23)

/* Type flags, fixed by the stable ABI. */
#define TYPE_IS_LIST (1UL << 25)
#define TYPE_IS_TUPLE (1UL << 26)
#define TYPE_IS_BYTES (1UL << 27)
#define TYPE_IS_STR (1UL << 28)
#define TYPE_IS_DICT (1UL << 29)

static bool read_bytes(const struct interpreter *interpreter, void *out, size_t size, uint64_t addr)
{
	return memory_read(&interpreter->memory.reader, out, size, addr);
}

static uint8_t read_byte(const struct interpreter *interpreter, uint64_t addr)
{
	uint8_t value;

	return read_bytes(interpreter, &value, sizeof(value), addr) ? value : 0;
}

static const struct py_object_layout *object_layout(const struct interpreter *interpreter)
{
	return &interpreter->binary.layout->objects;
}

uint64_t py_read_word(const struct interpreter *interpreter, uint64_t object_addr, int64_t offset)
{
	uint64_t value;

	return object_addr && read_bytes(interpreter, &value, sizeof(value), object_addr + offset)
		       ? value
		       : 0;
}

static uint64_t type_of(const struct interpreter *interpreter, uint64_t addr)
{
	return py_read_word(interpreter, addr, interpreter->runtime.layout.object_type);
}

static bool is_instance(const struct interpreter *interpreter, uint64_t addr, uint64_t type_flag)
{
	return py_read_word(interpreter, type_of(interpreter, addr),
			    object_layout(interpreter)->type_flags) &
	       type_flag;
}

static bool read_characters(const struct interpreter *interpreter, uint64_t addr,
			    uint8_t data[NAME_MAX_BYTES], struct text_place *place)
{
	const struct py_layout *layout = &interpreter->runtime.layout;
	size_t header_sz = layout->str_compact_data + sizeof(uint64_t);
	struct object_copy header = { 0 };

	if (!is_instance(interpreter, addr, TYPE_IS_STR))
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

uint64_t py_bytes_size(const struct interpreter *interpreter, uint64_t addr)
{
	return is_instance(interpreter, addr, TYPE_IS_BYTES)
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

uint64_t py_list_item(const struct interpreter *interpreter, uint64_t list_addr, uint64_t index)
{
	if (!is_instance(interpreter, list_addr, TYPE_IS_LIST) ||
	    index >= py_read_word(interpreter, list_addr,
				  interpreter->runtime.layout.object_item_cnt))
		return 0;
	return py_read_word(
		interpreter,
		py_read_word(interpreter, list_addr, object_layout(interpreter)->list_items),
		(int64_t)(index * sizeof(uint64_t)));
}

uint64_t py_tuple_item(const struct interpreter *interpreter, uint64_t tuple_addr, uint64_t index)
{
	const struct py_layout *layout = &interpreter->runtime.layout;

	if (!is_instance(interpreter, tuple_addr, TYPE_IS_TUPLE) ||
	    index >= py_read_word(interpreter, tuple_addr, layout->object_item_cnt))
		return 0;
	return py_read_word(interpreter, tuple_addr,
			    (int64_t)(layout->tuple_items + index * sizeof(uint64_t)));
}

bool py_set_members(const struct interpreter *interpreter, uint64_t set_addr, py_addrs *out)
{
	const struct py_task_layout *layout = &interpreter->binary.layout->tasks;
	uint64_t table_addr = py_read_word(interpreter, set_addr, layout->set_table);
	uint64_t mask = py_read_word(interpreter, set_addr, layout->set_mask);

	if (mask >= SET_MAX_SLOTS)
		return false;

	struct {
		uint64_t member_addr;
		int64_t hash; /* -1 where a member was removed */
	} *slots = alloc_zeroed(mask + 1, sizeof(*slots));
	bool is_whole = read_bytes(interpreter, slots, (mask + 1) * sizeof(*slots), table_addr) &&
			table_addr == py_read_word(interpreter, set_addr, layout->set_table) &&
			mask == py_read_word(interpreter, set_addr, layout->set_mask);

	for (uint64_t i = 0; is_whole && i <= mask; i++) {
		if (slots[i].member_addr && slots[i].hash != -1)
			vec_push(out, slots[i].member_addr);
	}
	free(slots);
	return is_whole;
}

/* The hash table that stands between a keys object's header and its entries. */
static uint64_t index_table_size(const struct interpreter *interpreter, uint64_t keys_addr)
{
	const struct py_object_layout *layout = object_layout(interpreter);

	if (layout->keys_slot_cnt == PY_ABSENT)
		return 1ULL << (read_byte(interpreter, keys_addr + layout->keys_log2_index_sz) &
				63);

	uint64_t slot_cnt = py_read_word(interpreter, keys_addr, layout->keys_slot_cnt);

	return slot_cnt * (slot_cnt <= UINT8_MAX ? 1 : slot_cnt <= UINT16_MAX ? 2 : 4);
}

/* values_addr is 0 where the values stand beside their keys. */
static void read_items(const struct interpreter *interpreter, uint64_t keys_addr,
		       uint64_t values_addr, struct py_items *out)
{
	const struct py_object_layout *layout = object_layout(interpreter);
	uint64_t entry_cnt = py_read_word(interpreter, keys_addr, layout->keys_entry_cnt);

	if (!entry_cnt || entry_cnt > DICT_MAX_ENTRIES)
		return;

	/* An entry ends with key and value. A hash comes first, unless all keys are strings. */
	size_t word_cnt = layout->keys_kind != PY_ABSENT &&
					  read_byte(interpreter, keys_addr + layout->keys_kind)
				  ? 2
				  : 3;
	uint64_t *words = alloc_resize(NULL, entry_cnt * word_cnt, sizeof(*words));

	if (!read_bytes(interpreter, words, entry_cnt * word_cnt * sizeof(*words),
			keys_addr + layout->keys_indexes +
				index_table_size(interpreter, keys_addr)))
		entry_cnt = 0;
	for (uint64_t i = 0; i < entry_cnt; i++) {
		const uint64_t *pair = words + (i + 1) * word_cnt - 2;
		struct py_item item = { word_cnt == 3 ? pair[-1] : 0, pair[0], pair[1] };

		if (values_addr)
			item.value_addr =
				py_read_word(interpreter, values_addr,
					     (int64_t)(layout->values_items + i * sizeof(*words)));
		if (item.key_addr && item.value_addr)
			vec_push(&out->items, item);
	}
	free(words);
}

void py_dict_items(const struct interpreter *interpreter, uint64_t dict_addr, struct py_items *out)
{
	const struct py_object_layout *layout = object_layout(interpreter);

	if (is_instance(interpreter, dict_addr, TYPE_IS_DICT))
		read_items(interpreter, py_read_word(interpreter, dict_addr, layout->dict_keys),
			   py_read_word(interpreter, dict_addr, layout->dict_values), out);
}

uint64_t py_dict_stamp(const struct interpreter *interpreter, uint64_t dict_addr)
{
	const struct py_object_layout *layout = object_layout(interpreter);
	uint64_t keys_addr = py_read_word(interpreter, dict_addr, layout->dict_keys);

	return hash_step(keys_addr, py_read_word(interpreter, keys_addr, layout->keys_entry_cnt));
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

/* From 3.11 an instance may have no dict, only values that go with its type's shared keys. */
static uint64_t find_bare_values(const struct interpreter *interpreter, uint64_t addr,
				 uint64_t type_addr, uint64_t type_flags, uint64_t dict_addr)
{
	const struct py_object_layout *layout = object_layout(interpreter);

	if (type_flags & layout->inline_values_flag) {
		uint64_t values_addr =
			addr + py_read_word(interpreter, type_addr, layout->type_basic_sz);

		return read_byte(interpreter, values_addr + layout->values_valid) ? values_addr : 0;
	}
	if (layout->managed_values_before)
		return py_read_word(interpreter, addr, -layout->managed_values_before);
	/* 3.12 keeps either in one word, and marks values by subtracting 1. */
	return dict_addr & 1 ? dict_addr + 1 : 0;
}

uint64_t py_instance_get(const struct interpreter *interpreter, uint64_t addr, const char *key)
{
	const struct py_object_layout *layout = object_layout(interpreter);
	uint64_t type_addr = type_of(interpreter, addr);
	uint64_t type_flags = py_read_word(interpreter, type_addr, layout->type_flags);

	if (!(type_flags & layout->managed_dict_flag)) {
		int64_t dict_off =
			(int64_t)py_read_word(interpreter, type_addr, layout->type_dict_offset);

		return dict_off > 0 ? py_dict_get(interpreter,
						  py_read_word(interpreter, addr, dict_off), key)
				    : 0;
	}

	uint64_t dict_addr = py_read_word(interpreter, addr, -layout->managed_dict_before);
	uint64_t values_addr =
		find_bare_values(interpreter, addr, type_addr, type_flags, dict_addr);
	struct py_items items = { 0 };

	if (!values_addr)
		return py_dict_get(interpreter, dict_addr, key);
	read_items(interpreter, py_read_word(interpreter, type_addr, layout->type_shared_keys),
		   values_addr, &items);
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
