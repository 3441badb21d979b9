/* An interpreter's memory, built to a real layout, whose reads can be made to fail. */
#pragma once

#include "cpython/layout.h"

#define FAKE_MEMORY_BYTES (320UL * 1024)
#define FAKE_THREAD_POINTER 0x7f0000001000ULL

/* Root first, as the export spells it. */
#define FAKE_STACK                                                                                 \
	"app.py:main:11;lib.py:recurse:21;lib.py:recurse:21;app.py:generate:31;<made>:leaf:41"

struct fake_interpreter {
	struct memory_reader reader;
	struct py_runtime runtime;
	/* Reads count from 0, and fail from first_fault to last_fault. */
	unsigned read_cnt;
	unsigned first_fault;
	unsigned last_fault;
	__u64 interp_addr;
	__u64 state_addr; /* that runs FAKE_STACK */
	__u64 unbound_state_addr;
	__u64 leaf_frame_addr;
	__u64 root_frame_addr;
	size_t used_sz;
	__u8 memory[FAKE_MEMORY_BYTES];
};

/* For the caller to free. */
struct fake_interpreter *fake_interpreter_new(const struct py_release_layout *release);
void fake_interpreter_put(struct fake_interpreter *fake, __u64 object_addr, __s32 offset,
			  __u64 value);
/* Returns the address of a new subinterpreter. */
__u64 fake_interpreter_add_interp(struct fake_interpreter *fake);
/* Makes the function that runs in that frame the only one in gc.callbacks. */
void fake_interpreter_add_gc_callback(struct fake_interpreter *fake, __u64 gc_addr,
				      __u64 frame_addr, bool is_method);

/* A thread state as one thread makes it for another. It is at reused_addr, unless that is 0. */
__u64 fake_state_new(struct fake_interpreter *fake, __u64 interp_addr, __u64 maker_ident,
		     __u64 reused_addr);
__u64 fake_state_new_bound(struct fake_interpreter *fake, __u64 interp_addr, __u64 ident,
			   __u64 frame_addr);
void fake_state_bind(struct fake_interpreter *fake, __u64 addr, __u64 ident);
void fake_state_set_frame(struct fake_interpreter *fake, __u64 addr, __u64 frame_addr);
/* Unlinks it and, as free() may, leaves its contents. */
void fake_state_free(struct fake_interpreter *fake, __u64 addr);
