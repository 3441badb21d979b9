/*
 * Finds the request that a thread works for, in its current contextvars.Context. That follows a
 * request into its child tasks, its greenlet, and the threads that asyncio and AnyIO send work to.
 *
 * A context keeps its variables in a hash trie, which takes five bits of the hash at each level.
 */
#pragma once

#include "request_mark.h"
#include "walk/runtime.h"

#define TRIE_LEVEL_BITS 5
#define TRIE_FANOUT (1ULL << TRIE_LEVEL_BITS)
#define TRIE_LEVELS_MAX 7

/* The words after each object's header. */
enum {
	CONTEXT_TRIE = 1,
	TRIE_ROOT = 0,
	TRIE_VARIABLE_CNT = 2,
	NODE_SLOT_CNT = 0, /* an array node has its children from here on */
	NODE_BITMAP = 1,
	NODE_FIRST_PAIR = 2,
};

SHARED_INLINE __u64 trie_word(const struct memory_reader *memory, const struct py_runtime *runtime,
			      __u64 addr, __u64 index)
{
	__u64 value = 0;

	if (addr)
		read_pointer(memory, &value,
			     addr + runtime->layout.object_item_cnt + index * sizeof(value));
	return value;
}

/* Returns its request_tag(), or 0. The request may have ended. */
SHARED_INLINE __u32 find_request_tag(const struct memory_reader *memory,
				     const struct py_runtime *runtime,
				     const struct process_marks *marks, __u64 thread_state_addr)
{
	__u32 hash = marks->variable_hash ^ marks->variable_hash >> 32;
	__u64 addr = 0;

	/* In every release, the context comes just before its version. */
	read_pointer(memory, &addr,
		     thread_state_addr + runtime->context_version_off - sizeof(addr));
	addr = trie_word(memory, runtime, addr, CONTEXT_TRIE);
	addr = trie_word(memory, runtime, addr, TRIE_VARIABLE_CNT)
		       ? trie_word(memory, runtime, addr, TRIE_ROOT)
		       : 0;
	for (int level = 0; addr && level < TRIE_LEVELS_MAX; level++, hash >>= TRIE_LEVEL_BITS) {
		__u64 place = hash % TRIE_FANOUT;

		/* Where a bitmap node has its size, an array node has an address or NULL. */
		if (trie_word(memory, runtime, addr, NODE_SLOT_CNT) - 1 >= 2 * TRIE_FANOUT) {
			addr = trie_word(memory, runtime, addr, place);
			continue;
		}

		__u32 bitmap = trie_word(memory, runtime, addr, NODE_BITMAP);

		if (!(bitmap >> place & 1))
			return 0;

		__u64 pair = NODE_FIRST_PAIR + 2 * __builtin_popcount(bitmap & ((1U << place) - 1));
		__u64 key_addr = trie_word(memory, runtime, addr, pair);

		/* A pair with no key has a child in place of a value. */
		addr = trie_word(memory, runtime, addr, pair + 1);
		if (key_addr)
			return key_addr == marks->variable_addr ? request_tag(marks->image_id, addr)
								: 0;
	}
	return 0;
}
