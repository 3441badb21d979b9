/* Tells apart the objects that asyncio is made of, by the names of their types. */
#pragma once

#include "walk/phrases.h"
#include "walk/task_state.h"

#define BASES_MAX 16

/* A routine of its own, so that the verifier reads it once and not for each base. */
SHARED_ROUTINE int py_kind_named(const struct py_heap *heap, __u64 name_addr)
{
	for (__u64 phrase = PHRASE_FIRST_TYPE; phrase < PHRASE_CNT; phrase++) {
		if (phrase_is_at(heap, name_addr, phrase))
			return py_phrases[phrase].meaning;
	}
	return KIND_OTHER;
}

SHARED_INLINE int kind_by_own_name(struct py_kinds *kinds, __u64 type_addr)
{
	const struct py_heap *heap = &kinds->heap;
	__u64 name_addr = py_word(heap, type_addr, heap->tasks.type_name);

	if (py_byte(heap, name_addr))
		return py_kind_named(heap, name_addr);
	kinds->faulted = true;
	return KIND_OTHER;
}

SHARED_INLINE void learn_type(struct py_kinds *kinds, __u64 type_addr, struct known_type *out)
{
	const struct py_heap *heap = &kinds->heap;

	out->kind = KIND_OTHER;
	out->c_future_sz = 0;
	for (__u64 step = 0; type_addr && step < BASES_MAX; step++) {
		enum py_kind kind = kind_by_own_name(kinds, type_addr);

		/* A program's own subclass of these may well be called Task or Future. */
		if (kind == KIND_C_FUTURE) {
			out->c_future_sz = py_word(heap, type_addr, heap->objects.type_basic_sz);
			if (read_once(out->kind) != KIND_C_TASK)
				out->kind = kind;
			return;
		}
		if (!read_once(out->kind) || kind == KIND_C_TASK)
			out->kind = kind;
		type_addr = py_word(heap, type_addr, heap->tasks.type_base);
	}
	/* A C task can't be read without the size of its base. */
	if (out->kind == KIND_C_TASK)
		out->kind = KIND_OTHER;
}

/* Returns an enum py_kind. An instance of a subclass has that of the nearest base with one. */
SHARED_ROUTINE int py_kind_of(struct py_kinds *kinds, __u64 addr)
{
	__u64 type_addr = kinds ? py_type_of(&kinds->heap, addr) : 0;

	if (!type_addr)
		return KIND_OTHER;

	__u64 tag = hash_step(kinds->salt, type_addr) | 1;
	struct known_type *known = &kinds->types[tag / 2 % KNOWN_TYPE_CNT];

	if (known->tag != tag) {
		__u64 had_faulted = kinds->faulted;

		kinds->faulted = false;
		learn_type(kinds, type_addr, known);
		known->tag = kinds->faulted ? 0 : tag;
		kinds->faulted |= had_faulted;
	}
	if (known->c_future_sz)
		kinds->c_future_sz = known->c_future_sz;
	return (int)known->kind;
}
