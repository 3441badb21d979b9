/* What depends on the CPU architecture. The two files in arch/ define the same names. */
#pragma once

#include "portable.h"

/* No kernel has smaller pages, so a read within one of these either works or fails as a whole. */
#define MIN_PAGE_SZ 4096ULL

/* The system call that a thread is blocked in. */
struct blocking_call {
	__s64 number; /* negative outside a system call */
	__u64 args[3];
};

/* What unwinding needs: the registers that a frame's address may be worked out from. */
enum {
	ARCH_SP,
	ARCH_PC,
	ARCH_REGISTER_CNT = 10
};

struct user_registers {
	__u64 values[ARCH_REGISTER_CNT];
};

#if IS_ARM64
#include "arch/arm64.h"
#else
#include "arch/x86_64.h"
#endif

/* Whether a thread with this arch_thread_pointer() has this pthread_t, which is CPython's ident. */
SHARED_INLINE bool is_ident_of(__u64 ident, __u64 thread_pointer)
{
	return thread_pointer - ident <= ARCH_IDENT_GAP_MAX_BYTES;
}

#include "system_calls.h"
