/*
 * A subinterpreter's state may run on another thread than the one whose ident it has. uWSGI makes
 * all of an application's states on its main thread, and lends one to each worker thread. Up to
 * 3.12 any thread that runs code in a subinterpreter borrows its only state.
 *
 * From 3.10 a running state has a part on the C stack, and that tells whose it is.
 */
#pragma once

#include "arch.h"
#include "walk/walk.h"

/* Nothing of this thread's is below it, and nothing of another's just above. 0 if unknown. */
SHARED_INLINE __u64 stack_floor(const struct walk *walk)
{
#ifdef __bpf__
	return arch_user_stack_pointer(bpf_get_current_task_btf());
#else
	return walk->stack_floor_addr;
#endif
}

/* A thread's own data is just above its stack. The first thread's stack is above everything. */
SHARED_INLINE bool is_in_own_stack(const struct walk *walk, __u64 addr)
{
	__u64 floor_addr = stack_floor(walk);

	return addr >= floor_addr &&
	       (walk->thread_pointer < floor_addr || addr < walk->thread_pointer);
}

/*
 * Whether the ident of the state in walk->object is not to be trusted. If so, this sets the place
 * for lent_state_is_here() to begin at. Where no state can be placed, the ident has to do.
 */
SHARED_INLINE bool begin_placing_lent_state(struct walk *walk, __u64 state_addr)
{
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *state = walk->object.bytes;
	__u64 older_addr = field_u64(state, layout->thread_next), older_ident = 0;

	if ((layout->thread_cframe == PY_ABSENT && layout->frame_owner == PY_ABSENT) ||
	    !stack_floor(walk))
		return false;
	if (older_addr)
		read_pointer(walk->memory, &older_ident, older_addr + layout->thread_ident);
	if (older_addr ? older_ident != field_u64(state, layout->thread_ident)
		       : field_u64(state, layout->thread_previous) != 0)
		return false;
	walk->search.lent_state_addr = state_addr;
	walk->search.lent_place_addr =
		field_u64(state, layout->thread_cframe != PY_ABSENT ? layout->thread_cframe
								    : layout->thread_frame);
	return true;
}

/* From 3.13 the part on the C stack is a frame among the others, so this moves on by one. */
SHARED_INLINE bool lent_state_is_here(struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 addr = walk->search.lent_place_addr;
	__u8 owner;

	walk->search.lent_place_addr = 0;
	if (is_in_own_stack(walk, addr))
		return true;
	if (layout->thread_cframe == PY_ABSENT &&
	    memory_read(walk->memory, &owner, sizeof(owner), addr + layout->frame_owner) &&
	    owner < layout->owner_first_internal)
		read_pointer(walk->memory, &walk->search.lent_place_addr,
			     addr + layout->frame_previous);
	return false;
}
