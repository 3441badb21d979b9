/*
 * Finds a thread's PyThreadState by matching its thread pointer in the interpreters' lists.
 *
 * A thread may have no state, or several: one in each interpreter that it entered, and up to 3.11
 * those of threads that it is starting. The one that counts has frames, in the newest interpreter.
 * Usually that is the state from the last walk. Otherwise the lists are searched, and a process
 * can have thousands of states, so a thread reads each of the others only once:
 *
 * - An interpreter numbers its states, and links each new one at the head of its list.
 * - A state changes its thread only once, when a new thread takes over the state that was made
 *   for it. After that it is "settled". One that is lent never is: see walk/lent_states.h.
 * - So a thread remembers a serial number up to which all states are settled, and which of those
 *   is its own. Its next search stops there.
 * - A state that was settled before a thread began can't be that thread's. A new thread therefore
 *   starts from how far any other had got: see share_searched_list().
 *
 * The pthread key that CPython keeps a state under would need no search. But where its value lies
 * depends on the C library, and up to 3.11 it names only the first of a thread's states.
 */
#pragma once

#include "arch.h"
#include "walk/lent_states.h"

#define THREAD_SEARCH_MAX_STEPS 8192

/* Whether the state in walk->object is this thread's, in that interpreter. */
SHARED_INLINE bool is_own_state(const struct walk *walk, __u64 interp_addr)
{
	const struct py_layout *layout = &walk->runtime.layout;

	return is_ident_of(field_u64(walk->object.bytes, layout->thread_ident),
			   walk->thread_pointer) &&
	       field_u64(walk->object.bytes, layout->thread_interp) == interp_addr;
}

/* Until its thread starts, a state has no ident, or up to 3.11 that of the thread that made it. */
SHARED_INLINE bool is_settled_state(const struct py_layout *layout, const __u8 *state)
{
	return field_u64(state, layout->thread_ident) &&
	       (layout->thread_use_cnt == PY_ABSENT || field_u32(state, layout->thread_use_cnt));
}

/* Takes the state in walk->object, unless one with frames has been taken. */
SHARED_ROUTINE int walk_take_thread_state(struct walk *walk, __u64 state_addr)
{
	if (!walk || walk->top_frame_addr)
		return 0;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *state = walk->object.bytes;
	__u64 frame_addr = field_u64(state, layout->thread_frame);
	__u64 interp_addr = field_u64(state, layout->thread_interp);

	if (layout->cframe_frame != PY_ABSENT && frame_addr &&
	    !read_pointer(walk->memory, &frame_addr, frame_addr + layout->cframe_frame)) {
		walk->faulted = true;
		return 0;
	}
	if (interp_addr != walk->thread.interp_addr || !walk->thread.gil_addr)
		walk->thread.gil_addr = find_gil(walk->memory, &walk->runtime, interp_addr);
	walk->thread.state_addr = state_addr;
	walk->thread.state_is_lent = state_addr == walk->search.lent_state_addr;
	walk->thread.interp_addr = interp_addr;
	if (!frame_addr || frame_addr == optional_u64(state, layout->thread_base_frame))
		return 0;
	walk->top_frame_addr = frame_addr;
	walk->chunk_addr = optional_u64(state, layout->thread_chunk);
	walk->chunk_top_addr = optional_u64(state, layout->thread_chunk_top);
	return 0;
}

/*
 * Sets search->before to what the thread knows of this list. A subinterpreter can take another's
 * address, and the main one can be finalized and started again, with its states numbered anew.
 */
SHARED_INLINE bool recall_list(struct walk *walk, const struct py_searched_list *known)
{
	const struct py_layout *layout = &walk->runtime.layout;
	struct list_search *search = &walk->search;
	__u64 addr = search->interp_addr, serial, sys_dict_addr, last_state_serial;

	if (!read_pointer(walk->memory, &serial, addr + layout->interp_serial) ||
	    !read_pointer(walk->memory, &sys_dict_addr, addr + layout->interp_sys_dict) ||
	    !read_pointer(walk->memory, &last_state_serial,
			  addr + layout->interp_last_state_serial))
		return false;
	search->after.interp_mark = hash_step(hash_pair(addr, serial), sys_dict_addr);
	if (known->interp_mark == search->after.interp_mark &&
	    known->settled_serial <= last_state_serial)
		search->before = *known;
	return true;
}

/* Begins on the list of next_interp_addr. Returns whether it could. */
SHARED_ROUTINE int walk_open_list(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	struct list_search *search = &walk->search;
	__u64 addr = walk->next_interp_addr, second_addr = 0, index = 0;

	search->interp_addr = addr;
	search->last_serial = ~0ULL;
	search->is_torn = false;
	search->before = (struct py_searched_list){ 0 };
	search->after = (struct py_searched_list){ 0 };
	if (!read_pointer(walk->memory, &walk->next_state_addr, addr + layout->interp_threads) ||
	    !read_pointer(walk->memory, &walk->next_interp_addr, addr + layout->interp_next))
		return false;
	/* The main interpreter is the last. Most others have one state, or none. */
	if (walk->next_interp_addr) {
		if (walk->next_state_addr &&
		    !read_pointer(walk->memory, &second_addr,
				  walk->next_state_addr + layout->thread_next))
			return false;
		index = second_addr ? search->next_index++ : SEARCHED_LIST_CNT;
	}
	search->index = index;
	keep_bound(index);
	return index >= SEARCHED_LIST_CNT || recall_list(walk, &walk->thread.lists[index]);
}

SHARED_ROUTINE int walk_meet_lent_state(struct walk *walk, __u64 state_addr)
{
	return walk && begin_placing_lent_state(walk, state_addr);
}

/* The state is still in walk->object. */
SHARED_ROUTINE int walk_place_lent_state(struct walk *walk)
{
	return walk && lent_state_is_here(walk);
}

/* Looks at next_state_addr, and moves it on. Returns whether it could. */
SHARED_ROUTINE int walk_search_state(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	struct list_search *search = &walk->search;
	struct py_searched_list *after = &search->after;
	const __u8 *state = walk->object.bytes;
	__u64 addr = walk->next_state_addr;

	if (!copy_object(walk, &walk->object, layout->thread_read_sz, addr))
		return false;

	__u64 serial = field_u64(state, layout->thread_serial);
	bool is_own = is_own_state(walk, search->interp_addr);

	/* It has just been freed, or 3.11 has linked it and not yet filled it in. */
	if (!serial || serial >= search->last_serial ||
	    field_u64(state, layout->thread_interp) != search->interp_addr)
		search->is_torn = true;
	search->last_serial = serial;
	walk->next_state_addr = 0;
	if (serial <= search->before.settled_serial)
		return true;

	if (walk->next_interp_addr && walk_meet_lent_state(walk, addr)) {
		is_own = false;
		after->settled_serial = 0;
		after->own_state_addr = 0;
	} else if (!is_settled_state(layout, state)) {
		after->settled_serial = 0;
		after->own_state_addr = 0;
	} else {
		/* Only one own state is remembered, so any newer one has to be found again. */
		if (!after->settled_serial || (is_own && after->own_state_addr))
			after->settled_serial = serial;
		if (is_own)
			after->own_state_addr = addr;
	}
	if (is_own)
		walk_take_thread_state(walk, addr);
	/* In the newest interpreter a state with frames needs no later search: don't go far. */
	if (walk->top_frame_addr && search->interp_addr == search->newest_interp_addr &&
	    !search->before.settled_serial && field_u64(state, layout->thread_next))
		after->settled_serial = 0;
	else
		walk->next_state_addr = field_u64(state, layout->thread_next);
	return true;
}

enum state_fate {
	STATE_REMAINS, /* and is in walk->object */
	STATE_FREED,
	STATE_IN_DOUBT,
};

SHARED_INLINE bool points_to(const struct walk *walk, __u64 link_addr, __u64 addr)
{
	__u64 value;

	return read_pointer(walk->memory, &value, link_addr) && value == addr;
}

/*
 * What has become of the own state from an earlier search. A freed state keeps most of its
 * contents, so it takes a link from a neighbour to prove it alive. One of the two may be changing.
 */
SHARED_INLINE enum state_fate own_state_fate(struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	const struct list_search *search = &walk->search;
	const __u8 *state = walk->object.bytes;
	__u64 addr = search->before.own_state_addr;

	if (!copy_object(walk, &walk->object, layout->thread_read_sz, addr))
		return STATE_IN_DOUBT;
	if (!is_own_state(walk, search->interp_addr) ||
	    field_u64(state, layout->thread_serial) > search->before.settled_serial)
		return STATE_FREED;

	__u64 newer_addr = field_u64(state, layout->thread_previous);
	__u64 older_addr = field_u64(state, layout->thread_next);

	if (points_to(walk,
		      newer_addr ? newer_addr + layout->thread_next
				 : search->interp_addr + layout->interp_threads,
		      addr))
		return STATE_REMAINS;
	if (!older_addr)
		return STATE_IN_DOUBT;
	return points_to(walk, older_addr + layout->thread_previous, addr) ? STATE_REMAINS
									   : STATE_FREED;
}

/* Tries the own state from an earlier search, and keeps what this one has learnt. */
SHARED_ROUTINE int walk_close_list(struct walk *walk)
{
	if (!walk)
		return 0;
	struct list_search *search = &walk->search;
	struct py_searched_list *before = &search->before, *after = &search->after;
	enum state_fate fate = before->own_state_addr ? own_state_fate(walk) : STATE_FREED;

	if (fate == STATE_IN_DOUBT) {
		/* Search the whole list. */
		*before = (struct py_searched_list){ 0 };
		after->settled_serial = 0;
		after->own_state_addr = 0;
		search->last_serial = ~0ULL;
		if (!read_pointer(walk->memory, &walk->next_state_addr,
				  search->interp_addr + walk->runtime.layout.interp_threads))
			search->is_torn = true;
		return 0;
	}
	if (fate == STATE_REMAINS)
		walk_take_thread_state(walk, before->own_state_addr);
	else
		before->own_state_addr = 0;
	if (search->is_torn || !after->settled_serial ||
	    (before->own_state_addr && after->own_state_addr)) {
		after->settled_serial = before->settled_serial;
		after->own_state_addr = 0;
	}
	after->own_state_addr |= before->own_state_addr;
	walk->faulted |= search->is_torn;
	search->interp_addr = 0;

	__u64 index = search->index;

	keep_bound(index);
	if (index < SEARCHED_LIST_CNT)
		walk->thread.lists[index] = *after;
	return 0;
}

static inline long search_thread_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	bool is_readable = true;

	if (walk->search.lent_place_addr) {
		if (walk_place_lent_state(walk))
			walk_take_thread_state(walk, walk->search.lent_state_addr);
	} else if (walk->next_state_addr) {
		is_readable = walk_search_state(walk);
	} else if (walk->search.interp_addr) {
		walk_close_list(walk);
	} else if (walk->next_interp_addr && !walk->top_frame_addr) {
		is_readable = walk_open_list(walk);
	} else {
		return REPEAT_STOP;
	}
	if (is_readable)
		return REPEAT_CONTINUE;
	walk->faulted = true;
	return REPEAT_STOP;
}

/*
 * Sets walk->thread and top_frame_addr, which is 0 for a thread that runs no Python code.
 * Returns STACK_COMPLETE, or why it can't tell.
 */
SHARED_ROUTINE int walk_find_thread(struct walk *walk)
{
	if (!walk)
		return STACK_READ_FAULT;
	const struct py_layout *layout = &walk->runtime.layout;
	struct py_thread *thread = &walk->thread;
	struct walk_ref ref = { walk };

	walk->top_frame_addr = 0;
	walk->search.lent_state_addr = 0;
	if (!read_pointer(walk->memory, &walk->next_interp_addr,
			  walk->runtime.runtime_addr + layout->runtime_interpreters))
		return STACK_READ_FAULT;
	if (thread->state_addr && !thread->state_is_lent &&
	    thread->interp_addr == walk->next_interp_addr &&
	    copy_object(walk, &walk->object, layout->thread_read_sz, thread->state_addr) &&
	    is_own_state(walk, thread->interp_addr))
		walk_take_thread_state(walk, thread->state_addr);
	if (walk->top_frame_addr)
		return STACK_COMPLETE;

	walk->faulted = false;
	thread->state_addr = 0;
	walk->next_state_addr = 0;
	walk->search.interp_addr = 0;
	walk->search.lent_place_addr = 0;
	walk->search.next_index = 1;
	walk->search.newest_interp_addr = walk->next_interp_addr;
	repeat(THREAD_SEARCH_MAX_STEPS, search_thread_step, &ref);
	if (walk->top_frame_addr)
		return STACK_COMPLETE;
	if (walk->faulted)
		return STACK_READ_FAULT;
	return walk->search.interp_addr || walk->next_interp_addr ? STACK_BAD_FRAME
								  : STACK_COMPLETE;
}
