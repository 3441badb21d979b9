/*
 * The collector keeps each generation in a ring, whose links lie just before the objects. The
 * process changes them while they are read, so a step counts only if the next link points back.
 * Objects only ever move to an older generation, so the young are read first.
 */
#include "cpython/tracked_objects.h"

#include "walk/objects.h"

#define RING_TRIES 8
#define STEP_TRIES 3
#define LINK_FLAGS 3ULL

/* With the header of its object, in a build with a GIL. */
struct gc_link {
	uint64_t next_addr;
	uint64_t previous_addr_and_flags;
	uint64_t reference_cnt;
	uint64_t type_addr;
};

struct listing {
	const struct py_heap *heap;
	void (*visit)(void *context, uint64_t addr, uint64_t type_addr);
	void *context;
	uint64_t left_cnt;
};

static bool read_link_after(const struct py_heap *heap, uint64_t addr, uint64_t next_addr,
			    struct gc_link *out)
{
	return next_addr && memory_read(heap->memory, out, sizeof(*out), next_addr) &&
	       (out->previous_addr_and_flags & ~LINK_FLAGS) == addr;
}

/* Returns whether it came round. */
static bool follow_ring(struct listing *listing, uint64_t head_addr)
{
	struct gc_link link = { py_word(listing->heap, head_addr, 0) };

	for (uint64_t addr = head_addr; listing->left_cnt; listing->left_cnt--) {
		uint64_t next_addr = link.next_addr;

		for (int try = 1; !read_link_after(listing->heap, addr, next_addr, &link); try++) {
			if (try == STEP_TRIES)
				return false;
			next_addr = py_word(listing->heap, addr, 0);
		}
		if (next_addr == head_addr)
			return true;
		addr = next_addr;
		listing->visit(listing->context, addr + offsetof(struct gc_link, reference_cnt),
			       link.type_addr);
	}
	return false;
}

static bool is_ring_head(const struct py_heap *heap, uint64_t addr)
{
	struct gc_link link;

	for (int try = 0; try < RING_TRIES; try++) {
		if (read_link_after(heap, addr, py_word(heap, addr, 0), &link))
			return true;
	}
	return false;
}

static bool is_collecting(const struct py_heap *heap, uint64_t gc_addr)
{
	return (uint32_t)py_word(heap, gc_addr, heap->frames.gc_collecting);
}

enum tracked_listing py_visit_tracked_objects(const struct interpreter *interpreter,
					      uint64_t most_cnt,
					      void (*visit)(void *, uint64_t, uint64_t),
					      void *context)
{
	const struct py_heap *heap = &interpreter->heap;
	struct listing listing = { heap, visit, context, most_cnt };
	struct py_thread thread = { .interp_addr = interpreter_main_addr(interpreter) };
	uint64_t gc_addr = gc_state_addr(&interpreter->runtime, &thread);
	bool is_whole = true;

	if (interpreter->binary.layout->free_threaded)
		return TRACKED_IN_NO_LIST;
	/* The heads are among the first fields, in every release, and no other field is in a ring.
	 */
	for (uint64_t addr = gc_addr; addr < gc_addr + heap->frames.gc_collecting;
	     addr += WORD_BYTES) {
		/* A collection takes the objects out of their rings. */
		bool came_round = !is_ring_head(heap, addr);

		is_whole &= !came_round || !is_collecting(heap, gc_addr);
		for (int try = 0; !came_round && try < RING_TRIES; try++)
			came_round = follow_ring(&listing, addr);
		is_whole &= came_round;
	}
	return !listing.left_cnt ? TRACKED_TOO_MANY : is_whole ? TRACKED_WHOLE : TRACKED_CHANGING;
}
