/* What the hook, inside a target, gives BPF. Nothing here is trusted. */
#pragma once

#include "portable.h"
#include "time_kind.h"

/* In place of a function's id. Those below TRACE_GC are the waits of enum time_kind. */
enum trace_marker {
	TRACE_GC = TIME_KIND_SLOTS, /* plus its generation */
	TRACE_TOO_DEEP = TRACE_GC + GC_GENERATION_SLOTS,
	TRACE_TREE_FULL,
	TRACE_UNKNOWN,
	TRACE_UNTRACED,
	TRACE_TRACER, /* the hook waits for the recorder */
	TRACE_FIRST_FUNCTION,
};

enum trace_event_kind {
	EVENT_LEAVE,
	EVENT_CALL,
	EVENT_RESUME,
	EVENT_CARRY,	/* enters a call that was open already, so that it isn't counted */
	EVENT_RESET,	/* leaves every call */
	EVENT_MARK,	/* nothing happened but time */
	EVENT_OVERHEAD, /* the time since the last event was the hook's own */
	EVENT_GC,	/* a collection begins, with its marker, or ends, with 0 */
};

#define EVENT_KIND_BITS 3

struct trace_event {
	__u64 ticks_and_kind;
	__u64 function_id;
};

/* The probe that ends a batch then costs a call 3 ns, and the batch still fits the L1 cache. */
#define EVENT_BATCH_CNT 1024

struct event_buffer {
	struct event_buffer_head {
		__u64 written_cnt; /* ever; the next event goes at this, modulo the batch */
		__u64 state_addr;  /* its PyThreadState */
		/* Events come only while this word of that has this value. */
		__u64 watched_addr;
		__u64 watched_value;
	} head;
	__u64 wants_reset; /* from the recorder, after BPF has missed events */
	__u64 padding[3];
	struct trace_event events[EVENT_BATCH_CNT];
};
