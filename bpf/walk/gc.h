/*
 * Tells from the interpreter's memory whether this thread is collecting garbage.
 *
 * Before 3.15 the interpreter records that a collection runs, but not in which thread. A
 * finalizer can hand the GIL to another thread, so holding it proves nothing by then. The
 * collector is therefore the first thread seen to hold it in each collection. The scheduler hooks
 * look whenever a thread leaves its CPU or wakes a GIL waiter, so that no handover is missed.
 */
#pragma once

#include "walk/threads.h"

#define RUNNER_SEARCH_MAX_STEPS 256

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
	/* It holds the GIL, or was the last to. */
	if (layout->interp_world_stopper == PY_ABSENT) {
		if (!read_pointer(walk->memory, &owner_addr, thread->gil_addr + layout->gil_holder))
			return 0;
		return owner_addr == thread->state_addr ? owner_addr : 0;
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

/* Needs walk->thread. Updates walk->collector, and sets in_gc and what goes with it. */
SHARED_ROUTINE int walk_observe_gc(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_layout *layout = &walk->runtime.layout;
	struct py_collector *collector = &walk->collector;
	const struct py_thread *thread = &walk->thread;
	const __u8 *gc = walk->object.bytes;
	__u64 gc_addr = layout->runtime_gc != PY_ABSENT
				? walk->runtime.runtime_addr + layout->runtime_gc
				: thread->interp_addr + layout->interp_gc;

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

	if (!collector->state_addr || collector->interp_addr != thread->interp_addr ||
	    collector->collection_id != collection_id) {
		__u64 state_addr = identify_collector(walk);

		if (!state_addr)
			return false;
		collector->interp_addr = thread->interp_addr;
		collector->collection_id = collection_id;
		collector->state_addr = state_addr;
		if (!read_top_frame(walk->memory, layout, state_addr,
				    &collector->trigger_frame_addr))
			collector->trigger_frame_addr = 0;
	}
	walk->gc_trigger_frame_addr = collector->trigger_frame_addr;
	walk->in_gc = collector->state_addr == thread->state_addr;
	return walk->in_gc;
}
