/*
 * The memory that the hook shares with the recorder: one sealed memfd per process, touched only
 * where it is used. It outlives a process that is killed or execs, and with it the last events and
 * all the names. The recorder trusts nothing in it.
 */
#pragma once

#include "hook/task_area.h"
#include "trace/events.h"
#include "walk/records.h"

#define HOOK_AREA_NAME "pitviper-hook"
#define HOOK_MAX_THREADS 2048
#define HOOK_NAMES_BYTES (32UL << 20)
#define HOOK_REPLY_BYTES (64UL << 20)

enum hook_question {
	ASK_TO_START,
	ASK_TO_FOLLOW_FORK,
	ASK_TO_SAVE,
	ASK_TO_CLEAR,
	/* These say why it won't start. */
	TELL_PROFILER_IN_USE,
	TELL_NO_TOOL_ID,
};

enum hook_answer {
	ANSWER_NO,
	ANSWER_YES,
	ANSWER_TOO_LARGE,
	ANSWER_NONE_YET,
};

struct hook_settings {
	__u64 session_id; /* a forked child shows its parent's */
	__u64 tracer_time_ns;
	__u8 uses_ticks; /* otherwise CLOCK_MONOTONIC */
	__u8 traces_builtins;
	__u8 starts_paused;
	__u8 follows_tasks;
};

/* What a call costs, in ticks: between its own two events, and outside them. */
struct hook_call_cost {
	__u64 inner_ticks;
	__u64 outer_ticks;
	__u64 plain_ticks; /* what the empty call that was measured takes untraced */
};

struct hook_header {
	/* From the hook. */
	__u32 question;
	__u32 asked_cnt;
	__u64 names_sz;
	struct hook_call_cost call_cost;
	__u32 is_displaced;	  /* another profile function has had a thread */
	__u32 replacing_cnt;	  /* C calls that may set one, and have not been seen to return */
	__u32 misses_collections; /* the program has removed the hook from gc.callbacks */
	__u32 misses_interpreter; /* the program has finalized Python, and started it again */
	__u32 is_armed;		  /* every thread state that it knows of reports its calls */
	__u32 refused_thread_cnt;

	/* From the recorder. */
	__u32 answer;
	__u32 answered_cnt; /* a futex */
	__u32 is_abandoned;
	__u32 reply_sz;
	struct hook_settings settings;
};

struct hook_area {
	union {
		struct hook_header header;
		__u8 header_page[4096];
	};
	__u8 names[HOOK_NAMES_BYTES]; /* each a struct code_record, cut to size and aligned to 8 */
	__u8 reply[HOOK_REPLY_BYTES];
	struct event_buffer buffers[HOOK_MAX_THREADS];
	struct task_area tasks;
};

#define HOOK_NAME_HEADER_BYTES __builtin_offsetof(struct code_record, data)

SHARED_INLINE __u64 hook_name_size(__u64 name_sz, __u64 filename_sz)
{
	return (HOOK_NAME_HEADER_BYTES + name_sz + filename_sz + 7) & ~7ULL;
}
