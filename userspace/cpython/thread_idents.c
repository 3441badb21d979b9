#include "cpython/thread_idents.h"

#include "arch.h"
#include "cpython/objects.h"

#define THREAD_STATES_MAX 65536
#define TID_MAX (1 << 22)

/* An ident is a pthread_t. Only 3.11 and later keep the kernel's id too, and a fork outdates it. */
static bool add_ident(const struct interpreter *interpreter, uint64_t ident, struct table *out)
{
	static const int tid_offsets[] = { ARCH_PTHREAD_TID_OFFSETS };
	int32_t tid;

	/* A state that is not yet bound to its thread. */
	if (!ident)
		return true;
	for (size_t i = 0; i < ARRAY_LEN(tid_offsets); i++) {
		if (memory_read(&interpreter->memory.reader, &tid, sizeof(tid),
				ident + tid_offsets[i]) &&
		    tid > 0 && tid <= TID_MAX) {
			((struct py_thread_ident *)table_upsert(out, &tid))->ident = ident;
			return true;
		}
	}
	return false;
}

bool py_thread_idents_read(const struct interpreter *interpreter, struct table *out)
{
	const struct memory_reader *memory = &interpreter->memory.reader;
	const struct py_layout *layout = &interpreter->runtime.layout;
	__u64 interp_addr, state_addr = 0;
	bool whole = true;

	if (!read_pointer(memory, &interp_addr,
			  interpreter->runtime.runtime_addr + layout->runtime_interpreters))
		return false;
	for (int step = 0; step < THREAD_STATES_MAX; step++) {
		if (state_addr) {
			whole &= add_ident(
				interpreter,
				py_read_word(interpreter, state_addr, layout->thread_ident), out);
			if (!read_pointer(memory, &state_addr, state_addr + layout->thread_next))
				return false;
		} else if (!interp_addr) {
			return whole;
		} else if (!read_pointer(memory, &state_addr,
					 interp_addr + layout->interp_threads) ||
			   !read_pointer(memory, &interp_addr, interp_addr + layout->interp_next)) {
			return false;
		}
	}
	return false;
}
