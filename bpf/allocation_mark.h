/*
 * A sampled allocation, or its end, on its way from the hook through BPF to the recorder. Nothing
 * from the hook is trusted.
 */
#pragma once

#include "portable.h"

enum allocation_mark_kind {
	SAMPLING_BEGINS,
	SAMPLING_IS_DECLINED, /* another tool has wrapped the allocators */
	BLOCK_ALLOCATED,
	BLOCK_ALLOCATED_UNWATCHED, /* the hook has no room to wait for its end */
	BLOCK_FREED,
};

struct allocation_record {
	__u32 type;
	__u32 kind;
	__u64 thread_id;
	__u64 process_id;
	__u64 image_id;
	__u64 addr;
	__u64 size;
	__u64 stack_id;
};
