/*
 * Tells from the interpreter's memory whether this thread is collecting garbage.
 *
 * Before 3.15 the interpreter records that a collection runs, but not in which thread. A
 * finalizer or a gc.callbacks function can hand the GIL to another thread, so holding it proves
 * nothing by then. The collector is therefore the first thread seen to hold it in each collection,
 * by any thread. The scheduler hooks look whenever a thread leaves its CPU, wakes a GIL waiter, or
 * comes back from a wait for the GIL.
 *
 * A waiter that asks for the GIL can get it before it has gone back to sleep, and then no hook runs
 * until after the handover. In a finalizer, an earlier look has mostly named the collector by then.
 * But callbacks run at the very start of a collection, and at its end under the next one's number.
 * So a thread that is inside one is the collector, whoever was seen before.
 */
#pragma once

#include "walk/threads.h"

#define RUNNER_SEARCH_MAX_STEPS 256
#define CALLBACK_SEARCH_MAX_FRAMES 16

/* Counts are reset, and the next generation's raised, as a collection starts. */
SHARED_INLINE __u32 generation_from_counts(const struct py_layout *layout, const __u8 *gc)
{
	if (layout->gc_middle_count == PY_ABSENT)
		return GC_GENERATION_UNKNOWN;
	if (field_u32(gc, layout->gc_middle_count))
		return 0;
	return field_u32(gc, layout->gc_old_count) ? 1 : 2;
}

static inline long find_other_runner_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 state_addr = walk->next_state_addr;

	if (!state_addr || !copy_object(walk, &walk->object, layout->thread_read_sz, state_addr) ||
	    (state_addr != walk->thread.state_addr &&
	     field_u32(walk->object.bytes, layout->thread_status) == layout->attached_status))
		return REPEAT_STOP;
	walk->next_state_addr = field_u64(walk->object.bytes, layout->thread_next);
	return REPEAT_CONTINUE;
}

/* Returns the state of the thread that must be collecting, or 0 if this moment doesn't tell. */
SHARED_INLINE __u64 identify_collector(struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	const struct py_thread *thread = &walk->thread;
	struct walk_ref ref = { walk };
	__u64 owner_addr;

	if (walk->collector.state_addr == COLLECTOR_LEFT_BEHIND)
		return COLLECTOR_NOBODY;
	if (walk->claims_gc)
		return thread->state_addr;
	/* It holds the GIL, or was the last to. Interpreters may share a GIL. */
	if (layout->interp_world_stopper == PY_ABSENT) {
		if (!read_pointer(walk->memory, &owner_addr, thread->gil_addr + layout->gil_holder))
			return 0;
		if (owner_addr == thread->state_addr)
			return owner_addr;
		return points_to(walk, owner_addr + layout->thread_interp, thread->interp_addr)
			       ? owner_addr
			       : 0;
	}
	if (!read_pointer(walk->memory, &owner_addr,
			  thread->interp_addr + layout->interp_world_stopper))
		return 0;
	if (owner_addr)
		return owner_addr;
	/*
	 * Finalizers run with the world restarted. A pause that held another thread was seen at
	 * that thread's switch-out; one that held none leaves the collector as the only one
	 * running.
	 */
	if (!read_pointer(walk->memory, &walk->next_state_addr,
			  thread->interp_addr + layout->interp_threads))
		return 0;
	repeat(RUNNER_SEARCH_MAX_STEPS, find_other_runner_step, &ref);
	return walk->next_state_addr ? 0 : thread->state_addr;
}

/* Sets gc_callback_code_addrs. Returns whether gc.callbacks has anything. */
SHARED_ROUTINE int walk_read_gc_callbacks(struct walk *walk, __u64 list_addr)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 count, items_addr;

	if (!read_pointer(walk->memory, &count, list_addr + layout->object_item_cnt) || !count ||
	    !read_pointer(walk->memory, &items_addr, list_addr + layout->list_items))
		return false;
	for (__u64 i = 0; i < GC_CALLBACKS_MAX; i++) {
		__u64 *code_addrs = &walk->gc_callback_code_addrs[2 * i];
		__u64 addr;

		/* Read both as a function and as a method: the wrong way gives no frame's code. */
		code_addrs[0] = code_addrs[1] = 0;
		if (i >= count || !read_pointer(walk->memory, &addr, items_addr + i * sizeof(addr)))
			continue;
		read_pointer(walk->memory, &code_addrs[0], addr + layout->function_code);
		if (read_pointer(walk->memory, &addr, addr + layout->method_function))
			read_pointer(walk->memory, &code_addrs[1], addr + layout->function_code);
	}
	return true;
}

static inline long find_callback_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	const __u8 *frame = walk->object.bytes;

	if (!walk->next_frame_addr ||
	    !copy_object(walk, &walk->object, layout->frame_read_sz, walk->next_frame_addr))
		return REPEAT_STOP;

	__u64 code_addr = field_u64(frame, layout->frame_code) & ~(__u64)layout->code_tag_mask;

	walk->next_frame_addr = field_u64(frame, layout->frame_previous);
	if (!code_addr ||
	    (__u8)optional_u32(frame, layout->frame_owner) >= layout->owner_first_internal)
		return REPEAT_CONTINUE;
	for (int i = 0; i < 2 * GC_CALLBACKS_MAX; i++) {
		if (code_addr == walk->gc_callback_code_addrs[i]) {
			walk->is_in_gc_callback = true;
			return REPEAT_STOP;
		}
	}
	return REPEAT_CONTINUE;
}

/* If it is, next_frame_addr is then the frame that the callback was called from. */
SHARED_INLINE bool is_in_gc_callback(struct walk *walk, __u64 list_addr)
{
	struct walk_ref ref = { walk };

	walk->is_in_gc_callback = false;
	if (walk_read_gc_callbacks(walk, list_addr) &&
	    read_top_frame(walk->memory, &walk->runtime.layout, walk->thread.state_addr,
			   &walk->next_frame_addr))
		repeat(CALLBACK_SEARCH_MAX_FRAMES, find_callback_step, &ref);
	return walk->is_in_gc_callback;
}

/* Needs walk->thread. Updates walk->collector, and sets in_gc and what goes with it. */
SHARED_ROUTINE int walk_observe_gc(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	struct py_collector *collector = &walk->collector;
	const struct py_thread *thread = &walk->thread;
	const __u8 *gc = walk->object.bytes;
	__u64 gc_addr = gc_state_addr(&walk->runtime, thread);

	if (!thread->state_addr || !copy_object(walk, &walk->object, layout->gc_read_sz, gc_addr))
		return false;
	if (!field_u32(gc, layout->gc_collecting)) {
		if (collector->interp_addr == thread->interp_addr ||
		    collector->state_addr == COLLECTOR_LEFT_BEHIND)
			collector->state_addr = 0;
		return false;
	}
	walk->gc_generation = generation_from_counts(layout, gc);
	walk->gc_trigger_frame_addr = optional_u64(gc, layout->gc_frame);
	if (walk->gc_trigger_frame_addr) {
		walk->gc_needs_trigger = true;
		walk->gc_trigger_is_exact = true;
		walk->in_gc = true;
		return true;
	}

	__u64 collection_id = optional_u64(gc, layout->gc_young_collections) +
			      optional_u64(gc, layout->gc_middle_collections) +
			      optional_u64(gc, layout->gc_old_collections);
	__u64 callbacks_addr = field_u64(gc, layout->gc_callbacks);
	bool is_known = collector->state_addr && collector->interp_addr == thread->interp_addr &&
			collector->collection_id == collection_id;
	__u64 state_addr = is_known ? collector->state_addr : identify_collector(walk);
	__u64 trigger_addr = collector->trigger_frame_addr;

	if (state_addr != thread->state_addr && state_addr != COLLECTOR_NOBODY &&
	    is_in_gc_callback(walk, callbacks_addr)) {
		state_addr = thread->state_addr;
		trigger_addr = walk->next_frame_addr;
	} else if (!state_addr) {
		return false;
	} else if (!is_known && !read_top_frame(walk->memory, layout, state_addr, &trigger_addr)) {
		trigger_addr = 0;
	}
	*collector = (struct py_collector){
		.interp_addr = thread->interp_addr,
		.collection_id = collection_id,
		.state_addr = state_addr,
		.trigger_frame_addr = trigger_addr,
	};
	walk->gc_trigger_frame_addr = collector->trigger_frame_addr;
	walk->in_gc = collector->state_addr == thread->state_addr;
	return walk->in_gc;
}
