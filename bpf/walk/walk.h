/*
 * The walker's working memory. The walker is written once, over memory_read(), and compiled for
 * both BPF and userspace.
 *
 * All loop state lives here and not in local variables: the verifier then sees the same unknown
 * values on every round, and checks each loop body only once or twice.
 */
#pragma once

#include "native.h"
#include "walk/endpoint_state.h"
#include "walk/records.h"
#include "walk/task_state.h"

#define OBJECT_MAX_BYTES 512
#define CHUNK_WINDOW_BYTES 8192
#define KNOWN_CODE_BITS 12
#define GC_CALLBACKS_MAX 4

/* A copy of the start of one of the target's structures. */
struct object_copy {
	__u8 bytes[OBJECT_MAX_BYTES + sizeof(__u64)];
};

/* What a frame needs from its code object. */
struct code_summary {
	__u64 addr;
	__u64 function_id;
	__u64 unit_cnt;
	__u64 bytecode_copies_addr;
	__s64 first_traceable_off;
	__u64 is_resumable; /* a generator or a coroutine */
	__u64 is_coroutine;
};

/* Kept from walk to walk. All CPUs share these with no lock, so a reader checks what it copied. */
struct known_code {
	__u64 check; /* from the summary, and the stamp that it is good for */
	struct code_summary summary;
};

#ifdef __bpf__
extern struct known_code known_codes[1 << KNOWN_CODE_BITS];
#else
static __attribute__((unused)) struct known_code known_codes[1 << KNOWN_CODE_BITS];
#endif

/* The search of one interpreter's list of thread states. */
struct list_search {
	__u64 newest_interp_addr;
	__u64 interp_addr; /* 0 between lists */
	__u64 index;	   /* in py_thread's lists; beyond them if the result isn't kept */
	__u64 next_index;
	__u64 last_serial;
	__u64 lent_state_addr;
	__u64 lent_place_addr; /* the next that may lie in this thread's C stack; 0 for none */
	__u64 is_torn;	       /* another thread changed the list under the search */
	struct py_searched_list before;
	struct py_searched_list after;
};

struct walk {
	/* Set by the caller. */
	const struct memory_reader *memory;
	struct py_runtime runtime;
	__u64 thread_pointer;
	__u64 stack_floor_addr; /* in userspace: see stack_floor() */
	struct py_thread thread;
	struct py_collector collector;
	__u64 claims_gc;  /* if a collection has no known collector, it is this thread */
	__u64 code_stamp; /* from walk_code_stamp(), or 0 to read every code object */

	/* Set by walk_find_thread(). */
	__u64 top_frame_addr;
	__u64 chunk_addr;
	__u64 chunk_top_addr;

	/* Set by walk_observe_gc(), or by a caller that has the probes. */
	__u64 gc_trigger_frame_addr;
	__u32 gc_generation;
	__u8 in_gc;
	__u8 gc_trigger_is_exact;
	__u8 gc_needs_trigger; /* it is collecting only if its stack has the trigger frame */

	/* Of the frame that walk_take_frame() last read, whether it took or skipped it. */
	__u8 frame_owner;
	__u8 frame_is_entry;
	__s64 frame_instruction_off;

	__u8 faulted;
	__u8 is_in_gc_callback;
	struct list_search search;
	__u64 next_interp_addr;
	__u64 next_state_addr;
	__u64 next_frame_addr;
	__u64 gc_callback_code_addrs[2 * GC_CALLBACKS_MAX];
	__u64 next_name_addr;
	__u64 found_name_flags;
	__u64 line_table_addr;
	__u64 line_table_sz;
	__u64 window_addr;
	__u64 window_sz;
	__u64 digest;
	__u64 digest_start;
	__u64 digest_sz;
	struct filename_digest last_filename;
	struct code_summary code_summary;
	struct object_copy object;
	struct object_copy text;
	__u8 window[CHUNK_WINDOW_BYTES + OBJECT_MAX_BYTES + sizeof(struct object_copy)];

	/* The results. */
	struct stack_record stack;
	__u64 code_addrs[STACK_MAX_FRAMES];
	__u64 frame_addrs[STACK_MAX_FRAMES + 1];
	__u64 coroutine_frame_cnt; /* from the leaf up to the outermost coroutine */
	__u64 run_cnt;
	struct eval_run runs[EVAL_RUNS_MAX]; /* innermost first */
	struct task_walk tasks;
	struct endpoint_walk endpoints;
	struct label_record labels;
	struct code_record code;
};

/* repeat() passes its context through the stack. */
struct walk_ref {
	struct walk *walk;
};

SHARED_INLINE bool copy_object(const struct walk *walk, struct object_copy *copy, __s32 size,
			       __u64 addr)
{
	return memory_read(walk->memory, copy->bytes, bounded((__u32)size, OBJECT_MAX_BYTES), addr);
}

SHARED_INLINE __u64 field_u64(const __u8 *object, __s32 offset)
{
	return load_u64(object + ((__u64)offset & (OBJECT_MAX_BYTES - 1)));
}

SHARED_INLINE __u32 field_u32(const __u8 *object, __s32 offset)
{
	return load_u32(object + ((__u64)offset & (OBJECT_MAX_BYTES - 1)));
}

SHARED_INLINE __u64 optional_u64(const __u8 *object, __s32 offset)
{
	return field_u64(object, offset) & ~(__u64)((__s64)offset >> 63);
}

SHARED_INLINE __u32 optional_u32(const __u8 *object, __s32 offset)
{
	return field_u32(object, offset) & ~(__u32)(offset >> 31);
}

/* Call before each walk, and before anything that sets the GC fields. */
SHARED_INLINE void walk_reset(struct walk *walk)
{
	walk->in_gc = false;
	walk->gc_needs_trigger = false;
	walk->gc_trigger_is_exact = false;
	walk->gc_trigger_frame_addr = 0;
	walk->top_frame_addr = 0;
	walk->window_sz = 0;
	walk->last_filename.addr = 0;
	walk->code_summary.addr = 0;
	walk->code_stamp = 0;
	walk->endpoints.work_future_addr = 0;
	labels_clear(&walk->labels);
}
