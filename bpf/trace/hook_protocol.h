/*
 * What the hook, inside a target, and the tracer say to each other, apart from call events.
 *
 * The hook speaks by firing its probe, which takes no system call. BPF copies what it says to the
 * tracer. The tracer answers a question by writing into the hook's own static memory. Nothing from
 * the hook is trusted.
 */
#pragma once

#include "walk/records.h"

/* SIGURG, on which the pitviper module loads the hook. */
#define MAILBOX_SIGNAL 23

/* In a thread's slot. BPF clears it as the thread returns to user mode. */
enum signal_wish {
	SIGNAL_UNWANTED,
	SIGNAL_WANTED,
	SIGNAL_WANTED_IF_ASLEEP, /* by PEP 768, a thread that runs needs none */
};

/* The first argument of the hook's probe, pitviper:signal. The second is an address. */
enum hook_signal {
	SIGNAL_BATCH,
	SIGNAL_FLUSH,	   /* a batch, with the promise to send the next event at once too */
	SIGNAL_USE_BUFFER, /* with the thread's first buffer, or one that replaces it */
	SIGNAL_THREAD_END,
	SIGNAL_THREAD_REFUSED,
	SIGNAL_NAME, /* with a struct hook_name */
	SIGNAL_ASK,  /* with a struct hook_exchange */
	/* These come with a struct hook_status. */
	SIGNAL_STATUS,
	SIGNAL_PAUSE,
	SIGNAL_RESUME,
};

/* What the script that loads the hook tells it. */
enum hook_option {
	HOOK_USES_TICKS = 1, /* otherwise CLOCK_MONOTONIC */
	HOOK_TRACES_BUILTINS = 2,
	HOOK_STARTS_PAUSED = 4,
	HOOK_FOLLOWS_TASKS = 8,
	/* Either of these is in place of a trace. */
	HOOK_MARKS_REQUESTS = 16,
	HOOK_SAMPLES_MEMORY = 32,
};

enum hook_phase {
	HOOK_ABSENT,
	HOOK_STARTING,
	HOOK_RUNNING,
	/* From here on it sends no events, and its buffers may be gone. */
	HOOK_LEFT,
	HOOK_PROFILER_IN_USE,
	HOOK_NO_TOOL_ID,
	HOOK_STILL_LEAVING, /* a thread is inside it since the last trace */
	HOOK_NO_MEMORY,
	HOOK_AUDIT_REFUSES,
};

/* What a call costs, in ticks: between its own two events, and outside them. */
struct hook_call_cost {
	__u64 inner_ticks;
	__u64 outer_ticks;
	__u64 plain_ticks; /* what the empty call that was measured takes untraced */
};

struct hook_status {
	__u64 session_id; /* several tracers can hear one probe, and this names the hook's own */
	struct hook_call_cost call_cost;
	__u32 replacing_cnt; /* C calls that may set a profile function, and have not returned */
	__u32 phase;
	__u8 is_armed;		 /* every thread state that it knows of reports its calls */
	__u8 is_displaced;	 /* another profile function has had a thread */
	__u8 misses_collections; /* the program has removed the hook from gc.callbacks */
	__u8 misses_interpreter; /* the program has finalized Python, and started it again */
	__u8 misses_tasks;	 /* it went on before the tracer had allowed memory for them */
	__u8 missed_request;	 /* save() or clear() gave up on the tracer */
	__u8 padding[2];
};

struct hook_name {
	__u64 function_id;
	__u64 name_addr;
	__u64 filename_addr;
	struct raw_text name;
	struct raw_text filename;
	__s32 first_line;
	__u32 flags;
};

enum question_kind {
	ASK_TO_MAP,	 /* may this thread map a block, and so hold `size` bytes in all? */
	ASK_TO_TAKE,	 /* it has mapped one of `size` bytes at `addr` */
	ASK_TO_CLEAR,	 /* these three use a struct hook_request */
	ASK_TO_SAVE,	 /* the answer has the capture's size, and its first piece */
	ASK_FOR_A_PIECE, /* of that capture, after the first `size` bytes */
};

struct hook_question {
	__u64 session_id;
	__u32 serial; /* the hook changes it when it asks again, or gives up */
	__u32 kind;
	__u64 size;
	__u64 addr;
};

enum answer_kind {
	ANSWER_NONE, /* in time */
	ANSWER_YES,
	ANSWER_NO,
	ANSWER_NOT_FOLLOWED, /* the thread that asked; others of its process may be */
	ANSWER_TOO_LARGE,
};

struct hook_exchange {
	struct hook_question question;
	struct hook_answer {
		__u64 tracer_time_ns; /* also renewed while the tracer works on a request */
		__u64 size;
		__u32 may_sleep; /* meanwhile, as far as the thread's seccomp filter goes */
		__u32 kind;
	} answer;
	__u32 answered_serial; /* written last */
};

#define HOOK_PIECE_BYTES (32UL << 10)

struct hook_request {
	struct hook_exchange exchange;
	__u8 piece[HOOK_PIECE_BYTES];
};

/* A question on its way from BPF to the tracer. */
struct question_record {
	__u64 image_id; /* 0 if the thread isn't followed */
	__u64 exchange_addr;
	__u32 pid;
	__u32 tid;
	struct hook_question question;
};
