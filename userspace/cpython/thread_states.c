#include "cpython/thread_states.h"

#include "arch.h"
#include "cpython/objects.h"

#define THREAD_STATES_MAX 65536
#define TID_MAX (1 << 22)
#define IDENT_ALIGNMENT 16
#define MUSL_TID_OFF 0x30

static void add_state(const struct interpreter *interpreter, uint64_t state_addr,
		      uint64_t interp_addr, bool may_be_lent, struct table *out)
{
	uint64_t ident =
		py_read_word(interpreter, state_addr, interpreter->runtime.layout.thread_ident);

	/* 0 until the state is bound to its thread. */
	if (ident)
		((struct py_thread_state *)table_upsert(out, &ident))->place =
			(struct py_thread){ state_addr, interp_addr, .state_is_lent = may_be_lent };
}

bool py_thread_states_read(const struct interpreter *interpreter, struct table *out)
{
	const struct memory_reader *memory = &interpreter->memory.reader;
	const struct py_layout *layout = &interpreter->runtime.layout;
	__u64 next_interp_addr, interp_addr = 0, state_addr = 0;

	if (!read_pointer(memory, &next_interp_addr,
			  interpreter->runtime.runtime_addr + layout->runtime_interpreters))
		return false;
	for (int step = 0; step < THREAD_STATES_MAX; step++) {
		if (state_addr) {
			add_state(interpreter, state_addr, interp_addr, next_interp_addr, out);
			if (!read_pointer(memory, &state_addr, state_addr + layout->thread_next))
				return false;
			continue;
		}
		interp_addr = next_interp_addr;
		if (!interp_addr)
			return true;
		if (!read_pointer(memory, &state_addr, interp_addr + layout->interp_threads) ||
		    !read_pointer(memory, &next_interp_addr, interp_addr + layout->interp_next))
			return false;
	}
	return false;
}

const void *py_find_by_thread(const struct table *by_ident, uint64_t thread_pointer)
{
	const void *found = NULL;

	for (uint64_t ident = thread_pointer; !found && is_ident_of(ident, thread_pointer);
	     ident -= IDENT_ALIGNMENT)
		found = table_find(by_ident, &ident);
	return found;
}

struct py_thread py_thread_states_hint(const struct table *states, uint64_t thread_pointer)
{
	const struct py_thread_state *state = py_find_by_thread(states, thread_pointer);

	return state ? state->place : (struct py_thread){ 0 };
}

uint64_t py_thread_states_stack_floor(const struct table *states, uint64_t ident, bool is_first)
{
	uint64_t below_addr = 0;

	table_for_each(const struct py_thread_state, state, states) {
		if (is_first || state->key < ident)
			below_addr = max_u64(below_addr, state->key);
	}
	return below_addr + 1;
}

/* An ident is a pthread_t. Only 3.11 and later keep the kernel's id too, and a fork outdates it. */
int32_t py_thread_id_of(const struct interpreter *interpreter, uint64_t ident)
{
	uint64_t addr =
		ident + (interpreter->runtime.uses_musl ? MUSL_TID_OFF : ARCH_GLIBC_TID_OFF);
	int32_t tid;

	return memory_read(&interpreter->memory.reader, &tid, sizeof(tid), addr) && tid > 0 &&
			       tid <= TID_MAX
		       ? tid
		       : 0;
}
