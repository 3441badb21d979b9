/* What the walker produces. From BPF these go up through the ring buffer, cut to their used size.
 */
#pragma once

#include "portable.h"

#define STACK_MAX_FRAMES 1024
#define NAME_MAX_BYTES 4096

#ifdef __bpf__
#define LINE_TABLE_MAX_BYTES 512UL
#else
#define LINE_TABLE_MAX_BYTES (16UL * 1024 * 1024)
#endif

/* BPF sends the rest of a longer table in pieces, which have the names' room too. */
#define LINE_PIECE_BYTES (2UL * NAME_MAX_BYTES + LINE_TABLE_MAX_BYTES)
#define LINE_PIECE_MAX_CNT 181

enum record_type {
	RECORD_STACK,
	RECORD_CODE,
	RECORD_TASKS, /* a stack_record whose frames are those of enum link_kind */
	RECORD_CANDIDATE,
	RECORD_EPISODE,
	RECORD_NATIVE,
	RECORD_LABELS,
	RECORD_REQUEST,
	RECORD_ALLOCATION,
};

/* Why a walk ended. */
enum stack_end {
	STACK_COMPLETE,
	STACK_TRUNCATED,
	STACK_READ_FAULT,
	STACK_BAD_FRAME,
	STACK_NO_INTERPRETER, /* the process was not understood yet */
};

#define NO_GC_FRAME (-1)

struct raw_frame {
	__u64 function_id;
	__s64 instruction_off; /* in bytes; negative before the first instruction */
};

/*
 * In place of a frame's instruction_off. A RECORD_TASKS goes from the innermost task to the
 * outermost that awaits it, and has the frames of each outermost first.
 */
enum link_kind {
	LINK_THREAD_STACK = -16, /* always first, with that stack's id, or 0 for a suspended task */
	LINK_TASK,     /* begins a task, with the id of its name, or 0 for a default one */
	LINK_EXECUTOR, /* begins an executor's work */
	LINK_CALLS,    /* the thread's frames, counted from the leaf: from the upper 32 bits to the
			  lower */
	LINK_OWNER_ONLY, /* its task only owns the next one's TaskGroup: the frames merely name it
			  */
	LINK_GAP,	 /* frames that can't be read */
	LINK_LAST = LINK_GAP,
};

struct stack_record {
	__u32 type;
	__u32 frame_cnt;
	__u64 stack_id;
	__u64 image_id;
	__u16 end;
	__u8 gc_is_exact; /* otherwise finalizers may start above where frames_in_gc says */
	__u8 gc_generation;
	/* In a collection, how many frames run inside it; otherwise NO_GC_FRAME. */
	__s32 frames_in_gc;
	struct raw_frame frames[STACK_MAX_FRAMES]; /* leaf first */
};

/* A Python string as CPython stores it. */
struct raw_text {
	__u16 size;
	__u8 char_sz;
	__u8 cut;
};

enum code_flag {
	CODE_HIDES_TRACEBACK = 1,
	CODE_UNREADABLE = 2,
	CODE_LINES_CUT = 4,
	/* From the hook. These have a name and nothing else. */
	CODE_IS_BUILTIN = 8,
	CODE_IS_REGION = 16,
	CODE_MORE_LINES = 32,	/* it has only the next piece of a line table that was cut */
	CODE_LINES_UNSENT = 64, /* no pieces will complete them */
	/* It has the name of a call that runs an event loop with no Python frame of its own. */
	CODE_MAY_RUN_ASYNCIO = 128,
	CODE_MAY_RUN_QT = 256,
};

struct code_record {
	__u32 type;
	__u32 flags;
	__u64 function_id;
	__u64 image_id;
	__u64 code_addr;
	__s32 first_line;
	__u32 line_format;
	struct raw_text name;
	struct raw_text filename;
	__u32 line_table_sz;
	__u32 line_table_off;
	__u8 data[2UL * NAME_MAX_BYTES + LINE_TABLE_MAX_BYTES]; /* name, file name, line table */
};

SHARED_INLINE __u64 stack_record_size(const struct stack_record *stack)
{
	return __builtin_offsetof(struct stack_record, frames) +
	       bounded(stack->frame_cnt, STACK_MAX_FRAMES) * sizeof(struct raw_frame);
}

SHARED_INLINE __u64 code_record_size(const struct code_record *code)
{
	__u64 data_sz = (__u64)code->name.size + code->filename.size + code->line_table_sz;

	return __builtin_offsetof(struct code_record, data) + bounded(data_sz, sizeof(code->data));
}
