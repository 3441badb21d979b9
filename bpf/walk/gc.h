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

/* Counts are reset, and the next generation's raised, as a collection starts. */
SHARED_INLINE __u32 generation_from_counts(const struct py_layout *layout, const __u8 *gc)
{
	if (layout->gc_middle_count == PY_ABSENT)
		return GC_GENERATION_UNKNOWN;
	if (field_u32(gc, layout->gc_middle_count))
		return 0;
	return field_u32(gc, layout->gc_old_count) ? 1 : 2;
}

/* It holds the GIL, was the last to hold it, or has stopped the world. */
SHARED_INLINE bool runs_alone(const struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 owner_at = layout->interp_world_stopper != PY_ABSENT
				 ? walk->thread.interp_addr + layout->interp_world_stopper
				 : walk->thread.gil_addr + layout->gil_holder;
	__u64 owner_addr;

	return read_pointer(walk->memory, &owner_addr, owner_at) &&
	       owner_addr == walk->thread.state_addr;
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
		bool left_behind = collector->state_addr == COLLECTOR_LEFT_BEHIND;

		if (!left_behind && !walk->claims_gc && !runs_alone(walk))
			return false;
		collector->interp_addr = thread->interp_addr;
		collector->collection_id = collection_id;
		collector->state_addr = left_behind ? COLLECTOR_NOBODY : thread->state_addr;
		if (!read_top_frame(walk->memory, layout, thread->state_addr,
				    &collector->trigger_frame_addr))
			collector->trigger_frame_addr = 0;
	}
	walk->gc_trigger_frame_addr = collector->trigger_frame_addr;
	walk->in_gc = collector->state_addr == thread->state_addr;
	return walk->in_gc;
}
