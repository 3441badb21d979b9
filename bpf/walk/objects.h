/*
 * Reads Python's containers. They may change or be freed at any moment, so every read is bounded
 * and checked. An address of 0 stands for "none", in and out.
 */
#pragma once

#include "walk/heap.h"

#define WORD_BYTES sizeof(__u64)

/* Type flags, fixed by the stable ABI. */
#define TYPE_IS_LIST (1UL << 25)
#define TYPE_IS_TUPLE (1UL << 26)
#define TYPE_IS_BYTES (1UL << 27)
#define TYPE_IS_STR (1UL << 28)
#define TYPE_IS_DICT (1UL << 29)

/* The offset wraps, since it may be negative, or made of any number that the target holds. */
SHARED_INLINE __u64 read_word_of(const struct py_heap *heap, __u64 addr, __u64 offset)
{
	__u64 value;

	if (!heap || !addr)
		return 0;
	if (read_pointer(heap->memory, &value, addr + offset))
		return value;
	((struct py_heap *)heap)->has_faulted = true;
	return 0;
}

/* A routine at the verifier's limit of 8 nested calls uses the one above. */
SHARED_ROUTINE __u64 py_word(const struct py_heap *heap, __u64 addr, __u64 offset)
{
	return read_word_of(heap, addr, offset);
}

SHARED_INLINE __u8 py_byte(const struct py_heap *heap, __u64 addr)
{
	__u8 value;

	return memory_read(heap->memory, &value, sizeof(value), addr) ? value : 0;
}

/* The pointers that follow an object's header, from 0. */
SHARED_INLINE __u64 py_nth_field(const struct py_heap *heap, __u64 addr, int index)
{
	return py_word(heap, addr, heap->tasks.object_sz + index * WORD_BYTES);
}

SHARED_INLINE __u64 py_type_of(const struct py_heap *heap, __u64 addr)
{
	return py_word(heap, addr, heap->frames.object_type);
}

SHARED_INLINE bool py_is_instance(const struct py_heap *heap, __u64 addr, __u64 type_flag)
{
	return py_word(heap, py_type_of(heap, addr), heap->objects.type_flags) & type_flag;
}

SHARED_ROUTINE __u64 py_list_item(const struct py_heap *heap, __u64 addr, __u64 index)
{
	if (!heap || !py_is_instance(heap, addr, TYPE_IS_LIST) ||
	    index >= py_word(heap, addr, heap->frames.object_item_cnt))
		return 0;
	return py_word(heap, py_word(heap, addr, heap->frames.list_items), index * WORD_BYTES);
}

SHARED_ROUTINE __u64 py_tuple_item(const struct py_heap *heap, __u64 addr, __u64 index)
{
	if (!heap || !py_is_instance(heap, addr, TYPE_IS_TUPLE) ||
	    index >= py_word(heap, addr, heap->frames.object_item_cnt))
		return 0;
	return py_word(heap, addr, heap->frames.tuple_items + index * WORD_BYTES);
}

/* The hash table that stands between a keys object's header and its entries. */
SHARED_INLINE __u64 index_table_size(const struct py_heap *heap, __u64 keys_addr)
{
	const struct py_object_layout *layout = &heap->objects;

	if (layout->keys_slot_cnt == PY_ABSENT)
		return 1ULL << (py_byte(heap, keys_addr + layout->keys_log2_index_sz) & 63);

	__u64 slot_cnt = py_word(heap, keys_addr, layout->keys_slot_cnt);

	return slot_cnt * (slot_cnt <= 0xff ? 1 : slot_cnt <= 0xffff ? 2 : 4);
}

SHARED_INLINE void find_entries(const struct py_heap *heap, __u64 keys_addr, __u64 values_addr,
				struct py_entries *out)
{
	const struct py_object_layout *layout = &heap->objects;

	out->count = py_word(heap, keys_addr, layout->keys_entry_cnt);
	if (!out->count)
		return;
	out->first_addr = keys_addr + layout->keys_indexes + index_table_size(heap, keys_addr);
	out->values_addr = values_addr;
	/* There is no hash where all keys are strings. */
	out->word_cnt =
		layout->keys_kind != PY_ABSENT && py_byte(heap, keys_addr + layout->keys_kind) ? 2
											       : 3;
}

SHARED_INLINE void py_dict_entries(const struct py_heap *heap, __u64 addr, struct py_entries *out)
{
	out->count = 0;
	if (py_is_instance(heap, addr, TYPE_IS_DICT))
		find_entries(heap, py_word(heap, addr, heap->objects.dict_keys),
			     py_word(heap, addr, heap->objects.dict_values), out);
}

/* From 3.11 an instance may have no dict, only values that go with its type's shared keys. */
SHARED_INLINE __u64 find_bare_values(const struct py_heap *heap, __u64 addr, __u64 type_addr,
				     __u64 type_flags, __u64 dict_addr)
{
	const struct py_object_layout *layout = &heap->objects;

	if (type_flags & layout->inline_values_flag) {
		__u64 values_addr = addr + py_word(heap, type_addr, layout->type_basic_sz);

		return py_byte(heap, values_addr + layout->values_valid) ? values_addr : 0;
	}
	if (layout->managed_values_before)
		return py_word(heap, addr, -layout->managed_values_before);
	/* 3.12 keeps either in one word, and marks values by subtracting 1. */
	return dict_addr & 1 ? dict_addr + 1 : 0;
}

SHARED_ROUTINE int py_instance_entries(const struct py_heap *heap, __u64 addr,
				       struct py_entries *out)
{
	if (!heap || !out)
		return 0;
	const struct py_object_layout *layout = &heap->objects;
	__u64 type_addr = py_type_of(heap, addr);
	__u64 type_flags = py_word(heap, type_addr, layout->type_flags);
	__u64 dict_addr, values_addr = 0;

	if (type_flags & layout->managed_dict_flag) {
		dict_addr = py_word(heap, addr, -layout->managed_dict_before);
		values_addr = find_bare_values(heap, addr, type_addr, type_flags, dict_addr);
	} else {
		__s64 dict_off = (__s64)py_word(heap, type_addr, layout->type_dict_offset);

		dict_addr = dict_off > 0 ? py_word(heap, addr, dict_off) : 0;
	}
	if (values_addr)
		find_entries(heap, py_word(heap, type_addr, layout->type_shared_keys), values_addr,
			     out);
	else
		py_dict_entries(heap, dict_addr, out);
	return 0;
}

SHARED_INLINE __u64 py_entry_key(const struct py_heap *heap, const struct py_entries *entries,
				 __u64 index)
{
	return py_word(heap, entries->first_addr,
		       ((index + 1) * entries->word_cnt - 2) * WORD_BYTES);
}

SHARED_INLINE __u64 py_entry_value(const struct py_heap *heap, const struct py_entries *entries,
				   __u64 index)
{
	if (entries->values_addr)
		return py_word(heap, entries->values_addr,
			       heap->objects.values_items + index * WORD_BYTES);
	return py_word(heap, entries->first_addr,
		       ((index + 1) * entries->word_cnt - 1) * WORD_BYTES);
}
