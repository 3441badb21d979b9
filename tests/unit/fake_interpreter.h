/* An interpreter's memory, built to a real layout, whose reads can be made to fail. */
#pragma once

#include "cpython/layout.h"

#define FAKE_MEMORY_BYTES (64UL * 1024)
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
	__u64 leaf_frame_addr;
	__u64 root_frame_addr;
	size_t used_sz;
	__u8 memory[FAKE_MEMORY_BYTES];
};

/* For the caller to free. */
struct fake_interpreter *fake_interpreter_new(const struct py_release_layout *release);
void fake_interpreter_put(struct fake_interpreter *fake, __u64 object_addr, __s32 offset,
			  __u64 value);
