/* What a walk sends beside its Python stack, for the recorder to unwind and name. */
#pragma once

#include "arch.h"

#define NATIVE_STACK_MAX_BYTES (64UL * 1024)
#define KERNEL_MAX_FRAMES 64
#define EVAL_RUNS_MAX 256

/* With a Python stack's id, for a walk whose native record could not be sent. It keeps an id odd.
 */
#define NATIVE_LOST_MARK 0x6e61746976652120ULL

enum native_part {
	NATIVE_USER = 1,
	NATIVE_KERNEL = 2,
};

/* The Python frames that one call of the interpreter's loop runs. 3.11 made them more than one. */
struct eval_run {
	__u64 frame_cnt;  /* from the leaf, up to its outermost */
	__u64 stack_addr; /* inside that call's C frame; 0 before 3.12 */
};

struct native_record {
	__u32 type;
	__u32 process_index;
	__u64 id;
	__u64 stack_id; /* what would have been counted without it */
	__u64 image_id;
	__u64 load_cnt;
	struct user_registers registers;
	__u32 frame_cnt;
	__u16 run_cnt;
	__u16 kernel_frame_cnt;
	__u32 stack_sz;
	__u8 is_whole; /* the Python stack */
	__u8 is_wait;
	__u8 lacks_gil;
	__u8 unused;
	__u64 kernel_addrs[KERNEL_MAX_FRAMES]; /* leaf first */
	struct eval_run runs[EVAL_RUNS_MAX];
	__u8 stack[NATIVE_STACK_MAX_BYTES + MIN_PAGE_SZ]; /* from the stack pointer on */
};

struct process_code {
	__u64 load_cnt;	       /* of libraries, as they begin to be mapped */
	__u64 main_stack_addr; /* its top */
	/* From the recorder. */
	__u64 known_load_cnt; /* plus one */
	__u64 eval_start_addr;
	__u64 eval_end_addr;
};

/* Nothing above the outermost Python frame is shown, so nothing above it is copied. */
SHARED_INLINE __u64 native_copy_size(const struct native_record *record, __u64 thread_pointer,
				     __u64 main_top_addr)
{
	const struct eval_run *last =
		&record->runs[bounded(record->run_cnt - 1ULL, EVAL_RUNS_MAX - 1)];
	__u64 outermost_addr =
		record->run_cnt && last->frame_cnt == record->frame_cnt ? last->stack_addr : 0;
	__u64 stack_addr = record->registers.values[ARCH_SP];
	/* A thread's own data is just above its stack. */
	__u64 size = min_u64(min_u64(thread_pointer - stack_addr, main_top_addr - stack_addr),
			     NATIVE_STACK_MAX_BYTES);

	return outermost_addr > stack_addr ? min_u64(outermost_addr - stack_addr, size) : size;
}
