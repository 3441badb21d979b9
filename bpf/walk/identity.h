/*
 * Gives a code object an id that no later object at the same address shares.
 *
 * From 3.12 each has a version number. Before, the allocator hands a new code object and its
 * strings the very addresses of the last ones freed, so only their contents tell them apart.
 */
#pragma once

#include "walk/text.h"

/* The end of a path says more than its start. */
#define DIGEST_TAIL_BYTES 256

enum digest_result {
	DIGEST_FAILED,
	DIGEST_DONE,
	DIGEST_DONE_SOURCE_FILE
};

/* Mixes the contents of a str or bytes into walk->digest. */
SHARED_ROUTINE int walk_digest(struct walk *walk, __u64 addr, int is_str)
{
	if (!walk)
		return DIGEST_FAILED;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *copy = walk->text.bytes;
	struct text_place place;

	if (is_static_object(&walk->runtime, addr))
		return DIGEST_DONE;

	__u64 copied_sz = peek_text(walk, addr);

	if (!copied_sz || !(is_str ? locate_str(layout, copy, copied_sz, addr, &place)
				   : locate_bytes(layout, copy, addr, &place)))
		return DIGEST_FAILED;

	__u64 size = bounded(place.size, DIGEST_TAIL_BYTES);
	__u64 start = place.data_addr - addr;
	__u64 digest = hash_step(walk->digest, place.size);

	if (start > copied_sz || start + place.size > copied_sz) {
		start = 0;
		if (!copy_object(walk, &walk->text, (__s32)size,
				 place.data_addr + place.size - size))
			return DIGEST_FAILED;
	}
	/* Read back from memory, so that the verifier checks the loop for one state only. */
	walk->digest_start = start;
	walk->digest_sz = size;
	start = read_once(walk->digest_start);
	size = read_once(walk->digest_sz);
	for (__u64 done = 0; done < DIGEST_TAIL_BYTES && done + 8 <= size; done += 8)
		digest = hash_step(digest, field_u64(copy, (__s32)(start + done)));
	size = read_once(walk->digest_sz);
	walk->digest = hash_step(digest, field_u64(copy, (__s32)(start + (size & ~7ULL))) &
						 ((1ULL << (size % 8 * 8)) - 1));

	const __u32 source_suffix = '.' | 'p' << 8 | 'y' << 16;

	if (size >= 3 && (field_u32(copy, (__s32)(start + size - 3)) & 0xffffff) == source_suffix)
		return DIGEST_DONE_SOURCE_FILE;
	return DIGEST_DONE;
}

/* Mixes what the code object in walk->object says of itself into walk->digest. */
SHARED_INLINE bool digest_code_contents(struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *code = walk->object.bytes;
	__u64 filename_addr = field_u64(code, layout->code_filename);
	__u64 digest = walk->digest;

	/* Neighbouring frames are mostly from one file. */
	if (filename_addr != walk->last_filename.addr) {
		walk->digest = 0;
		int result = walk_digest(walk, filename_addr, true);

		if (result == DIGEST_FAILED)
			return false;
		walk->last_filename.addr = filename_addr;
		walk->last_filename.digest = walk->digest;
		walk->last_filename.is_source = result == DIGEST_DONE_SOURCE_FILE;
	}
	walk->digest = hash_step(digest, walk->last_filename.digest);
	if (walk_digest(walk, field_u64(code, layout->code_name), true) == DIGEST_FAILED)
		return false;
	/* Generated code shares names such as <string> and <module>, and may differ only in lines.
	 */
	return walk->last_filename.is_source ||
	       walk_digest(walk, field_u64(code, layout->code_line_table), false) != DIGEST_FAILED;
}

/* Sets walk->code_summary, and leaves the object in walk->object. Returns an enum stack_end. */
SHARED_ROUTINE int walk_identify_code(struct walk *walk, __u64 code_addr)
{
	if (!walk)
		return STACK_READ_FAULT;
	const struct py_layout *layout = &walk->runtime.layout;
	struct code_summary *summary = &walk->code_summary;
	const __u8 *code = walk->object.bytes;

	summary->addr = 0;
	if (!copy_object(walk, &walk->object, layout->code_read_sz, code_addr))
		return STACK_READ_FAULT;
	if (field_u64(code, layout->object_type) != walk->runtime.code_type_addr)
		return STACK_BAD_FRAME;

	__u64 version = optional_u32(code, layout->code_version);
	__u64 id = hash_pair(walk->runtime.image_id, code_addr);

	summary->unit_cnt = field_u64(code, layout->code_extent);
	summary->bytecode_copies_addr = optional_u64(code, layout->code_bytecode_copies);
	summary->first_traceable_off = 2 * (__s64)optional_u32(code, layout->code_first_traceable);
	summary->is_resumable = field_u32(code, layout->code_flags) & PY_RESUMABLE_CODE_FLAGS;
	summary->is_coroutine = field_u32(code, layout->code_flags) & PY_COROUTINE_CODE_FLAGS;
	id = hash_step(id, version << 32 | field_u32(code, layout->code_first_line));
	id = hash_step(id, field_u64(code, layout->code_name) ^ summary->unit_cnt << 40);
	id = hash_step(id, field_u64(code, layout->code_line_table) ^
				   optional_u64(code, layout->code_short_name) << 17);
	walk->digest = hash_step(id, field_u64(code, layout->code_filename));
	if (!version && !is_static_object(&walk->runtime, code_addr) && !digest_code_contents(walk))
		return STACK_READ_FAULT;
	summary->function_id = walk->digest;
	summary->addr = code_addr;
	return STACK_COMPLETE;
}

/*
 * A number that stays the same only while no code object is freed, or 0. It is for a thread that
 * stands still while it is walked. The count begins anew with each interpreter, so only the main
 * one's is used, and only for a second, since even that can be started again.
 */
SHARED_INLINE __u64 walk_code_stamp(const struct walk *walk, __u64 now_ns)
{
	const struct py_runtime *runtime = &walk->runtime;
	__u64 generation;

	if (!runtime->code_generation_off || !is_static_object(runtime, walk->thread.interp_addr) ||
	    !read_pointer(walk->memory, &generation,
			  walk->thread.interp_addr + runtime->code_generation_off))
		return 0;
	return hash_step(hash_pair(runtime->image_id, now_ns / NS_PER_S), generation) | 1;
}

SHARED_INLINE __u64 known_code_check(const struct code_summary *code, __u64 stamp)
{
	return stamp ^ code->function_id ^
	       (code->addr + code->bytecode_copies_addr + (code->unit_cnt << 8) +
		((__u64)code->first_traceable_off << 32) + (code->is_resumable << 48) +
		(code->is_coroutine << 52));
}

/* Sets walk->code_summary, with no read if it can. Returns an enum stack_end. */
SHARED_INLINE int walk_recall_code(struct walk *walk, __u64 code_addr)
{
	if (code_addr == walk->code_summary.addr)
		return STACK_COMPLETE;
	if (!walk->code_stamp)
		return walk_identify_code(walk, code_addr);

	__u64 index = (code_addr ^ walk->runtime.image_id << 20) * 0x9e3779b97f4a7c15ULL >>
		      (64 - KNOWN_CODE_BITS);
	struct known_code *known = &known_codes[index];

	walk->code_summary = known->summary;
	order_on_this_cpu();
	if (walk->code_summary.addr == code_addr &&
	    known->check == known_code_check(&walk->code_summary, walk->code_stamp))
		return STACK_COMPLETE;

	int end = walk_identify_code(walk, code_addr);

	known->summary = walk->code_summary;
	known->check = known_code_check(&walk->code_summary, walk->code_stamp);
	return end;
}
