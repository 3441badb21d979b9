#include "cpython/await_chain.h"

/* Beyond what a stack can hold, so that a deep one is truncated and not taken for torn. */
#define LISTED_FRAMES_MAX (4 * CHAIN_MAX_STEPS)

enum coroutine_state py_await_chain(struct py_kinds *kinds, uint64_t addr, py_addrs *frames)
{
	struct py_chain chain;

	py_chain_begin(&chain, addr);
	for (size_t step = 0; chain.next_addr && step < LISTED_FRAMES_MAX; step++) {
		py_chain_step(kinds, &chain);
		if (chain.frame_addr)
			vec_push(frames, chain.frame_addr);
	}
	return chain.next_addr ? COROUTINE_CHANGED : chain.state;
}

void py_thread_frames(const struct py_heap *heap, uint64_t state_addr, py_addrs *frames)
{
	__u64 addr;

	if (!read_top_frame(heap->memory, &heap->frames, state_addr, &addr))
		return;
	for (size_t step = 0; addr && step < LISTED_FRAMES_MAX; step++) {
		vec_push(frames, addr);
		addr = py_word(heap, addr, heap->frames.frame_previous);
	}
}
