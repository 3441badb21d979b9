/*
 * The calling-context tree, as BPF and the recorder share it through mapped memory.
 *
 * A stream is one thread's tracing in one image. It has a tree of its own, so no counter needs an
 * atomic. The recorder reads a stream when it ends or a window closes, and frees an ended one.
 */
#pragma once

#include "trace/events.h"
#include "trace/hook_protocol.h"
#include "walk/runtime.h"

#define TRACE_MAX_DEPTH 1024
#define NO_CALL_NODE 0

struct call_key {
	__u64 function_id; /* or an enum trace_marker; 0 at a root */
	__u32 parent;
	__u32 zero;
};

/* The steps let the recorder take off what tracing them added to the time. */
struct call_span {
	__u64 time_ns;
	__u64 step_cnt;
};

struct call_node {
	struct call_key key;
	__u64 time_ns;
	__u64 call_cnt;
	__u64 resume_cnt;
	struct call_span entry;	  /* of its latest call */
	struct call_span longest; /* of the calls that have ended */
	__u32 older;		  /* the node that its stream made before it */
	/* For the function probes. */
	__u32 is_named;	  /* the recorder has been sent its function */
	__u64 frame_addr; /* of its open call */
	__u64 filename_addr;
};

/* How CPython's own probes tell of a process's calls. */
enum trace_feed {
	FEED_NONE,
	FEED_BALANCED_PROBES,	/* up to 3.10 */
	FEED_RETURN_PROBE,	/* 3.11 */
	FEED_UNBALANCED_PROBES, /* 3.15 */
};

/* A process's traced time stands still while it is paused. Only the last pause is kept whole. */
struct pause_clock {
	__u64 earlier_ns;
	__u64 start_ns;
	__u64 end_ns; /* PAUSE_OPEN while it lasts */
	__u64 pause_cnt;
};

#define PAUSE_OPEN (~0ULL)

SHARED_INLINE __u64 traced_time_ns(const struct pause_clock *clock, __u64 at_ns)
{
	return at_ns - clock->earlier_ns -
	       excess_u64(min_u64(at_ns, clock->end_ns), clock->start_ns);
}

struct process_trace {
	__u64 feed; /* from the recorder */
	struct hook_status hook;
	struct pause_clock pauses;
};

struct stream_wait {
	__u32 node;
	__u16 kind;
	__u16 is_open;
	__u64 time_ns;
	__u64 real_end_ns;
};

struct stream_pauses {
	__u64 count;
	__u64 total_ns;
	__u64 longest_ns;
};

/* Its times are traced_time_ns(), but for those called real. */
struct trace_stream {
	__u64 thread_id; /* written last */
	__u32 is_timed;	 /* otherwise it only counts, and times come from samples */
	__u32 is_busy;	 /* a probe, which can be interrupted, is changing it */
	__u64 image_id;
	__u64 last_ns; /* everything before this is in a node or in last_wait */
	__u64 step_cnt;
	__u32 node;
	__u32 depth;
	/* Calls that found no node are folded into one, until the outermost of them returns. */
	__u32 folded_cnt;
	__u32 unfolded_node;
	__u32 fold_loss;
	__u32 awaits_reset; /* its events are ignored until an EVENT_RESET */
	__u32 last_entered_node;
	__u32 keeps_timeline;
	__u32 root_node;
	__u32 spare_node; /* TRACE_TREE_FULL, for when there is no room even for that */
	__u32 newest_node;
	__u32 is_displaced; /* at some time, another profile function had the hook's place */

	/* It waits here until the scheduler has told how much of it was run-queue delay. */
	struct stream_wait last_wait;
	__u64 seen_runqueue_ns;
	__u64 seen_stolen_ns;
	__u64 real_preempted_at_ns; /* while it was busy */
	__u64 preempted_ns;
	__u64 seen_preempted_ns;
	__u64 real_caught_up_ns;

	__u64 buffer_addr;
	__u64 replayed_cnt;
	__u64 is_flushed;  /* no event waits in the buffer, nor will: each is sent at once, or none
			      comes */
	__u64 ignored_cnt; /* calls and returns that came while it awaited a reset */
	__u64 pause_cnt_at_reset;

	__u64 top_frame_addr;
	struct filename_digest last_filename;
	__u64 sample_cnt;
	__u64 probe_addrs[2];	    /* of the last return and the last entry */
	__u64 probe_sample_cnts[2]; /* likewise, by the last event before the sample */
	__u64 last_was_entry;

	__u64 gc_start_ns;
	__u64 gc_generation;
	struct stream_pauses gc_pauses[GC_GENERATION_SLOTS];
	__u64 overhead_ns;
	__u64 stolen_ns;
	__u64 unplaced_ns[TIME_KIND_SLOTS]; /* waits that found no node */

	__u64 real_end_ns; /* 0 until it ends */
	struct pause_clock pauses_at_end;
	struct hook_status hook_at_end; /* an exec clears the slot's */
};

SHARED_INLINE struct call_span stream_position(const struct trace_stream *stream)
{
	return (struct call_span){ stream->last_ns - stream->overhead_ns, stream->step_cnt };
}

SHARED_INLINE struct call_span span_since_entry(const struct call_node *node, struct call_span now)
{
	return (struct call_span){ excess_u64(now.time_ns, node->entry.time_ns),
				   excess_u64(now.step_cnt, node->entry.step_cnt) };
}

/* The innermost open call that has a node of its own. */
SHARED_INLINE __u32 stream_open_node(const struct trace_stream *stream)
{
	return stream->folded_cnt ? stream->unfolded_node : stream->node;
}

struct timeline_entry {
	__u64 real_end_ns;
	__u64 duration_ns;
	__u32 node;
	__u32 kind;
	__u64 thread_id; /* written last */
};

#define TICK_RATE_SHIFT 24

/* One moment on both the hook's clock and the kernel's. */
struct tick_anchor {
	__u64 ticks;
	__u64 real_ns;
	__s64 shifted_ns_per_tick;
};

struct trace_control {
	__u64 session_id;
	__u64 stop_ns; /* nothing after this counts; 0 until it is known */
	struct tick_anchor anchors[2];
	__u64 anchor_cnt; /* the one in use is anchor_cnt % 2 */
	__u64 stream_high_water;
	__u64 node_high_water;
	__u64 live_node_cnt;
	__u64 timeline_cnt;
	__u32 node_capacity;
	__u32 timeline_capacity;
	__u32 scratch_cnt;
};

/* The argument of the program that replays what an ended stream left in its buffer. */
struct leftover_events {
	__u64 stream_index;
	__u64 event_cnt;
	struct trace_event events[EVENT_BATCH_CNT];
};
