/* Follows a thread's frames from the leaf to the root, into walk->stack. */
#pragma once

#include "walk/gc.h"
#include "walk/identity.h"

/* Frames that are skipped take steps too: up to an entry frame and a helper for each real one. */
#define FRAME_MAX_STEPS (4 * STACK_MAX_FRAMES)
/* The verifier follows each round of this loop. */
#define PLAIN_FRAMES_PER_STEP 16

/*
 * Brings a frame into walk->window. Frames in the data-stack chunk lie one above the other, so a
 * read that ends at this one brings its callers too. Others are read into the spare room behind
 * the window, which keeps what it has. Returns the frame's offset there, or -1.
 */
SHARED_INLINE __s64 load_frame(struct walk *walk, __u64 addr)
{
	const __u64 spare_off = CHUNK_WINDOW_BYTES + OBJECT_MAX_BYTES;
	__u64 frame_sz = bounded((__u32)walk->runtime.layout.frame_read_sz, OBJECT_MAX_BYTES);

	if (addr >= walk->window_addr && addr + frame_sz <= walk->window_addr + walk->window_sz)
		return (__s64)(addr - walk->window_addr);
	if (addr >= walk->chunk_addr && addr < walk->chunk_top_addr) {
		__u64 below_sz = bounded(addr - walk->chunk_addr, CHUNK_WINDOW_BYTES);

		walk->window_addr = addr - below_sz;
		walk->window_sz = below_sz + frame_sz;
		if (memory_read(walk->memory, walk->window, below_sz + frame_sz, addr - below_sz))
			return (__s64)below_sz;
		/* A large frame's untouched page may not be resident. Go on frame by frame. */
		walk->window_sz = 0;
		walk->chunk_top_addr = 0;
	}
	return memory_read(walk->memory, walk->window + spare_off, frame_sz, addr)
		       ? (__s64)spare_off
		       : -1;
}

/* Sets the offset of the frame's instruction in its code. Returns an enum stack_end. */
SHARED_INLINE int find_instruction(struct walk *walk, const __u8 *frame, __s64 *out_off)
{
	const struct py_layout *layout = &walk->runtime.layout;
	const struct code_summary *code = &walk->code_summary;

	if (layout->instruction_unit_sz) {
		*out_off = (__s64)(__s32)field_u32(frame, layout->frame_instruction) *
			   layout->instruction_unit_sz;
		return STACK_COMPLETE;
	}

	__u64 bytecode_addr = code->addr + layout->code_bytecode;
	/* In a free-threaded build, each thread may run its own copy of the bytecode. */
	__u64 copy_index = optional_u32(frame, layout->frame_bytecode_index);

	if (copy_index && !read_pointer(walk->memory, &bytecode_addr,
					code->bytecode_copies_addr + layout->bytecode_copies_items +
						copy_index * sizeof(__u64)))
		return STACK_READ_FAULT;
	*out_off = (__s64)(field_u64(frame, layout->frame_instruction) - bytecode_addr);
	/* Up to 3.12 a new frame points one unit before its code. */
	return (__u64)*out_off + 2 <= 2 * code->unit_cnt ? STACK_COMPLETE : STACK_BAD_FRAME;
}

SHARED_INLINE void push_frame(struct walk *walk, __u64 index, const struct code_summary *code,
			      __s64 instruction_off)
{
	struct stack_record *stack = &walk->stack;

	stack->frames[index].function_id = code->function_id;
	stack->frames[index].instruction_off = instruction_off;
	walk->code_addrs[index] = code->addr;
	stack->frame_cnt = index + 1;
	stack->stack_id = hash_step(stack->stack_id + instruction_off, code->function_id);
}

/* Takes the frame at next_frame_addr, or skips it. Returns an enum stack_end. */
SHARED_ROUTINE int walk_take_frame(struct walk *walk)
{
	if (!walk)
		return STACK_READ_FAULT;
	const struct py_layout *layout = &walk->runtime.layout;
	struct stack_record *stack = &walk->stack;
	__u64 addr = walk->next_frame_addr;
	__s64 frame_off = load_frame(walk, addr);

	if (frame_off < 0)
		return STACK_READ_FAULT;

	const __u8 *frame =
		walk->window + bounded(frame_off, CHUNK_WINDOW_BYTES + OBJECT_MAX_BYTES);
	__u64 code_addr = field_u64(frame, layout->frame_code) & ~(__u64)layout->code_tag_mask;
	__u8 owner = optional_u32(frame, layout->frame_owner);
	__s64 instruction_off;
	int end;

	walk->next_frame_addr = field_u64(frame, layout->frame_previous);
	walk->frame_owner = owner;
	walk->frame_is_entry = optional_u32(frame, layout->frame_is_entry);
	if (addr == walk->gc_trigger_frame_addr)
		stack->frames_in_gc = (__s32)stack->frame_cnt;
	if (owner >= layout->owner_first_internal)
		return STACK_COMPLETE;
	if (!code_addr)
		return STACK_BAD_FRAME;
	end = walk_recall_code(walk, code_addr);
	if (end)
		return end;
	end = find_instruction(walk, frame, &instruction_off);
	if (end)
		return end;
	walk->frame_instruction_off = instruction_off;
	/* Not started yet, or the helper behind a constructor: Python doesn't show these either. */
	if (layout->code_first_traceable != PY_ABSENT && owner != layout->owner_generator &&
	    instruction_off < walk->code_summary.first_traceable_off)
		return STACK_COMPLETE;

	__u64 index = stack->frame_cnt;

	keep_bound(index);
	if (index >= STACK_MAX_FRAMES)
		return STACK_TRUNCATED;
	push_frame(walk, index, &walk->code_summary, instruction_off);
	return STACK_COMPLETE;
}

/*
 * A short cut for most frames: running functions in the window that mark nothing. It stops at any
 * other, which walk_take_frame() then takes.
 */
SHARED_ROUTINE int walk_take_plain_frames(struct walk *walk)
{
	if (!walk)
		return 0;
	const struct py_layout *layout = &walk->runtime.layout;
	const struct code_summary *code = &walk->code_summary;

	for (int step = 0; step < PLAIN_FRAMES_PER_STEP; step++) {
		__u64 addr = walk->next_frame_addr;
		__u64 frame_off = addr - walk->window_addr;

		keep_bound(frame_off);
		if (frame_off > CHUNK_WINDOW_BYTES ||
		    frame_off + (__u32)layout->frame_read_sz > walk->window_sz ||
		    addr == walk->gc_trigger_frame_addr)
			break;

		const __u8 *frame = walk->window + frame_off;
		__u64 code_addr =
			field_u64(frame, layout->frame_code) & ~(__u64)layout->code_tag_mask;

		/* A thread's own frame has owner 0. */
		if ((__u8)(field_u32(frame, layout->frame_owner) |
			   optional_u32(frame, layout->frame_is_entry)) ||
		    optional_u32(frame, layout->frame_bytecode_index) || !code_addr ||
		    walk_recall_code(walk, code_addr))
			break;

		__u64 instruction_off = field_u64(frame, layout->frame_instruction) - code_addr -
					layout->code_bytecode;
		__u64 index = walk->stack.frame_cnt;

		keep_bound(index);
		if (index >= STACK_MAX_FRAMES || code->is_resumable ||
		    instruction_off + 2 > 2 * code->unit_cnt ||
		    (__s64)instruction_off < code->first_traceable_off)
			break;
		walk->frame_addrs[index] = addr;
		walk->next_frame_addr = field_u64(frame, layout->frame_previous);
		push_frame(walk, index, code, (__s64)instruction_off);
	}
	return 0;
}

/* 3.11 marks the first frame of each run. From 3.12 a frame on the C stack comes before it. */
SHARED_ROUTINE int walk_note_run(struct walk *walk)
{
	if (!walk)
		return 0;
	__u64 frame_cnt = bounded(walk->stack.frame_cnt, STACK_MAX_FRAMES);
	__u64 index = walk->run_cnt;

	keep_bound(index);
	if (index >= EVAL_RUNS_MAX)
		return 0;
	walk->runs[index].frame_cnt = frame_cnt;
	walk->runs[index].stack_addr = walk->frame_is_entry ? 0 : walk->frame_addrs[frame_cnt];
	walk->run_cnt = index + 1;
	return 0;
}

static inline long take_frame_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;

	if (walk->window_sz)
		walk_take_plain_frames(walk);
	if (!walk->next_frame_addr)
		return REPEAT_STOP;

	__u64 frame_cnt = bounded(walk->stack.frame_cnt, STACK_MAX_FRAMES);

	walk->frame_addrs[frame_cnt] = walk->next_frame_addr;
	walk->stack.end = walk_take_frame(walk);
	if (walk->stack.end == STACK_COMPLETE &&
	    (walk->frame_is_entry ||
	     walk->frame_owner >= walk->runtime.layout.owner_first_internal))
		walk_note_run(walk);
	if (walk->stack.frame_cnt > frame_cnt && walk->code_summary.is_coroutine)
		walk->coroutine_frame_cnt = frame_cnt + 1;
	return walk->stack.end == STACK_COMPLETE ? REPEAT_CONTINUE : REPEAT_STOP;
}

/* Fills walk->stack. `end` is what walk_find_thread() returned, or why it wasn't called. */
SHARED_ROUTINE int walk_frames(struct walk *walk, int end)
{
	if (!walk)
		return 0;
	struct stack_record *stack = &walk->stack;
	struct walk_ref ref = { walk };

	stack->type = RECORD_STACK;
	stack->image_id = walk->runtime.image_id;
	stack->stack_id = hash_step(0, walk->runtime.image_id);
	stack->frame_cnt = 0;
	stack->frames_in_gc = NO_GC_FRAME;
	stack->end = end;
	walk->coroutine_frame_cnt = 0;
	walk->run_cnt = 0;
	walk->frame_owner = 0;
	walk->next_frame_addr = walk->top_frame_addr;
	repeat(FRAME_MAX_STEPS, take_frame_step, &ref);
	if (stack->end == STACK_COMPLETE && walk->next_frame_addr)
		stack->end = STACK_TRUNCATED;
	/* From 3.12 a whole stack ends in a frame on the C stack. This generator is being left. */
	if (stack->end == STACK_COMPLETE && stack->frame_cnt == 1 &&
	    walk->runtime.layout.frame_is_entry == PY_ABSENT &&
	    walk->frame_owner == walk->runtime.layout.owner_generator && walk->frame_owner)
		stack->end = STACK_BAD_FRAME;

	stack->gc_is_exact = walk->gc_trigger_is_exact && stack->frames_in_gc != NO_GC_FRAME;
	if (stack->frames_in_gc == NO_GC_FRAME && walk->gc_needs_trigger)
		walk->in_gc = false;
	if (!walk->in_gc)
		stack->frames_in_gc = NO_GC_FRAME;
	else if (stack->frames_in_gc == NO_GC_FRAME)
		stack->frames_in_gc = 0;
	stack->gc_generation = walk->in_gc ? walk->gc_generation : 0;

	__u64 shape = (__u64)stack->gc_generation << 48 | (__u64)stack->end << 32 |
		      (__u32)stack->frames_in_gc;

	/* The low bit keeps an id apart from 0, which means no stack. */
	stack->stack_id = hash_step(stack->stack_id, shape) | 1;
	return 0;
}
