/* The frames of a coroutine and of all that it awaits, which no thread's stack has. */
#pragma once

#include "walk/kinds.h"
#include "walk/records.h"

/* Wrappers and internal frames take steps too. */
#define CHAIN_MAX_STEPS (4UL * STACK_MAX_FRAMES)
/* CO_FAST_CELL and CO_FAST_FREE */
#define LOCAL_KINDS_WITH_CELL 0xc0
#define CODE_UNIT_BYTES 2
#define RESUME_AFTER_YIELD_FROM 2

/* From 3.14 a frame's references have tags in their low bits. */
SHARED_INLINE __u64 read_reference(const struct py_heap *heap, __u64 addr, __u64 offset)
{
	return py_word(heap, addr, offset) & ~(__u64)heap->frames.code_tag_mask;
}

SHARED_INLINE __u64 coroutine_frame(const struct py_heap *heap, __u64 addr)
{
	return heap->tasks.generator_frame == PY_ABSENT
		       ? py_word(heap, addr, heap->tasks.generator_frame_pointer)
		       : addr + heap->tasks.generator_frame;
}

SHARED_INLINE __s8 read_state(const struct py_heap *heap, __u64 addr, __u64 frame_addr)
{
	const struct py_task_layout *layout = &heap->tasks;

	return (__s8)(layout->generator_state == PY_ABSENT
			      ? py_word(heap, frame_addr, layout->frame_state)
			      : py_word(heap, addr, layout->generator_state));
}

SHARED_INLINE __s32 instruction_index(const struct py_heap *heap, __u64 frame_addr)
{
	return (__s32)py_word(heap, frame_addr, heap->frames.frame_instruction);
}

SHARED_INLINE enum coroutine_state coroutine_state_of(const struct py_heap *heap, __u64 addr,
						      __u64 frame_addr)
{
	const struct py_task_layout *layout = &heap->tasks;

	if (!frame_addr)
		return COROUTINE_FINISHED;
	if (layout->generator_state == PY_ABSENT && layout->frame_state == PY_ABSENT) {
		if (!py_word(heap, frame_addr, layout->frame_stack_end))
			return COROUTINE_RUNNING;
		return instruction_index(heap, frame_addr) < 0 ? COROUTINE_NEW
							       : COROUTINE_SUSPENDED;
	}

	__s8 state = read_state(heap, addr, frame_addr);

	/* In 3.10 a frame that only passes a throw() on is marked as executing, and keeps its
	 * stack. */
	if (layout->frame_state != PY_ABSENT && state == layout->state_executing &&
	    (__s32)py_word(heap, frame_addr, layout->frame_stack_cnt) > 0)
		return COROUTINE_SUSPENDED;
	if (state >= layout->state_executing)
		return state == layout->state_executing ? COROUTINE_RUNNING : COROUTINE_FINISHED;
	return state == layout->state_created ? COROUTINE_NEW : COROUTINE_SUSPENDED;
}

/* After a plain yield, what lies on top of a generator's stack is no awaited object. */
SHARED_INLINE bool is_in_yield_from(const struct py_heap *heap, __u64 addr, __u64 frame_addr)
{
	const struct py_task_layout *layout = &heap->tasks;
	const struct py_layout *frames = &heap->frames;

	if (layout->opcode_yield_from != PY_ABSENT) {
		__u64 code_addr = py_word(heap, frame_addr, frames->frame_code);
		__u64 next_off =
			(__u64)instruction_index(heap, frame_addr) * frames->instruction_unit_sz +
			CODE_UNIT_BYTES;

		return (__u8)py_word(heap, py_word(heap, code_addr, frames->code_extent),
				     frames->bytes_data + next_off) == layout->opcode_yield_from;
	}
	/* Before 3.13 there is one suspended state, and the next instruction's argument tells. */
	if (layout->state_yielded + 1 == layout->state_executing)
		return (__u8)py_word(heap, py_word(heap, frame_addr, frames->frame_instruction),
				     CODE_UNIT_BYTES + 1) >= RESUME_AFTER_YIELD_FROM;
	return read_state(heap, addr, frame_addr) != layout->state_yielded;
}

SHARED_INLINE __u64 awaited_by_frame(const struct py_heap *heap, __u64 frame_addr)
{
	const struct py_task_layout *layout = &heap->tasks;
	__s64 index = -layout->awaited_depth;
	__u64 base_addr = frame_addr + layout->frame_locals;

	if (layout->frame_stack_end != PY_ABSENT)
		base_addr = py_word(heap, frame_addr, layout->frame_stack_end);
	else
		index += (__s32)py_word(heap, frame_addr, layout->frame_stack_cnt);
	if (layout->frame_stack_start != PY_ABSENT)
		base_addr = py_word(heap, frame_addr, layout->frame_stack_start);
	return read_reference(heap, base_addr, index * WORD_BYTES);
}

/* A method's self. */
SHARED_INLINE __u64 py_first_local(const struct py_heap *heap, __u64 frame_addr)
{
	return read_reference(heap, frame_addr, heap->tasks.frame_locals);
}

SHARED_INLINE void py_chain_begin(struct py_chain *chain, __u64 coroutine_addr)
{
	chain->next_addr = coroutine_addr;
	chain->frame_addr = 0;
	chain->state = COROUTINE_FOREIGN;
}

SHARED_INLINE void enter_coroutine(const struct py_heap *heap, struct py_chain *chain, __u64 addr,
				   bool is_generator)
{
	__u64 frame_addr = coroutine_frame(heap, addr);
	enum coroutine_state state = coroutine_state_of(heap, addr, frame_addr);

	/* Before 3.11, the outer frames look suspended while a throw() runs an inner one. */
	if (chain->state != COROUTINE_FOREIGN && state != COROUTINE_SUSPENDED &&
	    (state != COROUTINE_RUNNING || heap->tasks.generator_state != PY_ABSENT)) {
		chain->state = COROUTINE_CHANGED;
		return;
	}
	chain->state = state;
	if (state != COROUTINE_FINISHED)
		chain->frame_addr = frame_addr;
	if (state == COROUTINE_SUSPENDED &&
	    (!is_generator || is_in_yield_from(heap, addr, frame_addr)))
		chain->next_addr = awaited_by_frame(heap, frame_addr);
}

/* Moves inwards by one object. A chain ends at the first frame that runs. */
SHARED_ROUTINE int py_chain_step(struct py_kinds *kinds, struct py_chain *chain)
{
	if (!kinds || !chain)
		return 0;
	const struct py_heap *heap = &kinds->heap;
	__u64 addr = chain->next_addr;
	enum py_kind kind = py_kind_of(kinds, addr);

	chain->next_addr = 0;
	chain->frame_addr = 0;
	if (kind == KIND_GENERATOR_STEP && !(__s32)py_nth_field(heap, addr, 2)) {
		chain->state =
			chain->state == COROUTINE_FOREIGN ? COROUTINE_NEW : COROUTINE_CHANGED;
		if (chain->state == COROUTINE_NEW)
			chain->frame_addr = coroutine_frame(heap, py_nth_field(heap, addr, 0));
	} else if (kind == KIND_COROUTINE_WRAPPER || kind == KIND_GENERATOR_STEP) {
		chain->next_addr = py_nth_field(heap, addr, 0);
	} else if (kind == KIND_COROUTINE || kind == KIND_GENERATOR) {
		enter_coroutine(heap, chain, addr, kind == KIND_GENERATOR);
	}
	return 0;
}
