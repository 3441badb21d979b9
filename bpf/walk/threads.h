/* Finds a thread's PyThreadState by matching its thread pointer in the interpreters' lists. */
#pragma once

#include "walk/walk.h"

#define THREAD_SEARCH_MAX_STEPS 8192

/* Takes the state if it is this thread's. Returns whether it is, and runs Python code. */
SHARED_ROUTINE int walk_try_thread_state(struct walk *walk, __u64 state_addr)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *state = walk->object.bytes;

	walk->next_state_addr = 0;
	if (!copy_object(walk, &walk->object, layout->thread_read_sz, state_addr)) {
		walk->faulted = true;
		return false;
	}
	walk->next_state_addr = field_u64(state, layout->thread_next);
	if (field_u64(state, layout->thread_ident) != walk->thread_pointer)
		return false;

	__u64 frame_addr = field_u64(state, layout->thread_frame);
	__u64 interp_addr = field_u64(state, layout->thread_interp);

	if (layout->cframe_frame != PY_ABSENT && frame_addr &&
	    !read_pointer(walk->memory, &frame_addr, frame_addr + layout->cframe_frame)) {
		walk->faulted = true;
		return false;
	}
	if (interp_addr != walk->thread.interp_addr || !walk->thread.gil_addr)
		walk->thread.gil_addr = find_gil(walk->memory, &walk->runtime, interp_addr);
	walk->thread.state_addr = state_addr;
	walk->thread.interp_addr = interp_addr;
	if (!frame_addr || frame_addr == optional_u64(state, layout->thread_base_frame))
		return false;
	walk->top_frame_addr = frame_addr;
	walk->chunk_addr = optional_u64(state, layout->thread_chunk);
	walk->chunk_top_addr = optional_u64(state, layout->thread_chunk_top);
	return true;
}

static inline long search_thread_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 interp_addr = walk->next_interp_addr;

	if (walk->next_state_addr)
		return walk_try_thread_state(walk, walk->next_state_addr) ? REPEAT_STOP
									  : REPEAT_CONTINUE;
	if (!interp_addr)
		return REPEAT_STOP;
	if (read_pointer(walk->memory, &walk->next_state_addr,
			 interp_addr + layout->interp_threads) &&
	    read_pointer(walk->memory, &walk->next_interp_addr, interp_addr + layout->interp_next))
		return REPEAT_CONTINUE;
	walk->faulted = true;
	return REPEAT_STOP;
}

/*
 * Sets walk->thread and top_frame_addr, which is 0 for a thread that runs no Python code.
 * Returns STACK_COMPLETE, or why it can't tell.
 *
 * A thread may have several states: one in each interpreter that it entered, and up to 3.11 those
 * of threads that it is starting. The one that counts has frames, in the newest interpreter.
 */
SHARED_ROUTINE int walk_find_thread(struct walk *walk)
{
	if (!walk)
		return STACK_READ_FAULT;
	struct walk_ref ref = { walk };

	walk->top_frame_addr = 0;
	if (!read_pointer(walk->memory, &walk->next_interp_addr,
			  walk->runtime.runtime_addr + walk->runtime.layout.runtime_interpreters))
		return STACK_READ_FAULT;
	if (walk->thread.state_addr && walk->thread.interp_addr == walk->next_interp_addr &&
	    walk_try_thread_state(walk, walk->thread.state_addr))
		return STACK_COMPLETE;

	walk->faulted = false;
	walk->thread.state_addr = 0;
	walk->next_state_addr = 0;
	repeat(THREAD_SEARCH_MAX_STEPS, search_thread_step, &ref);
	if (walk->top_frame_addr)
		return STACK_COMPLETE;
	if (walk->faulted)
		return STACK_READ_FAULT;
	return walk->next_state_addr || walk->next_interp_addr ? STACK_BAD_FRAME : STACK_COMPLETE;
}
