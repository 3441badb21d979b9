/* The hook's feed: replays the events that a thread has appended to its buffer. */
#include "trace/streams.bpf.h"

#define EVENTS_PER_STEP 4

struct replay {
	struct trace_stream *stream;
	struct trace_scratch *scratch;
	struct call_cache *cache;
};

static __always_inline __u64 real_time_ns(const struct tick_anchor *anchor, __u64 ticks)
{
	return anchor->real_ns +
	       ((__s64)(ticks - anchor->ticks) * anchor->shifted_ns_per_tick >> TICK_RATE_SHIFT);
}

/* This runs twice for every Python call. */
static __always_inline long replay_event(const struct replay *replay, __u64 index)
{
	struct trace_stream *stream = replay->stream;
	const struct trace_scratch *scratch = replay->scratch;
	const struct trace_event *event = &scratch->events[index % EVENT_BATCH_CNT];
	enum trace_event_kind kind = event->ticks_and_kind % (1 << EVENT_KIND_BITS);
	__u64 real_ns =
		min_u64(real_time_ns(&scratch->anchor, event->ticks_and_kind >> EVENT_KIND_BITS),
			scratch->real_limit_ns);
	struct call_node *node = call_node_at(stream->node);

	if (!node || real_ns > scratch->real_stop_ns)
		return REPEAT_STOP;

	__u64 time_ns = take_time(stream, traced_time_ns(&scratch->pauses, real_ns), real_ns);

	if (kind == EVENT_OVERHEAD) {
		stream->overhead_ns += time_ns;
		return REPEAT_CONTINUE;
	}
	node->time_ns += time_ns;
	if (kind == EVENT_RESET) {
		leave_all_calls(stream);
		stream->pause_cnt_at_reset = scratch->pauses.pause_cnt;
	} else if (stream->awaits_reset) {
		stream->ignored_cnt += kind <= EVENT_RESUME;
	} else if (kind == EVENT_LEAVE) {
		leave_call(stream, node);
	} else if (kind <= EVENT_CARRY) {
		enter_call(stream, replay->cache, max_u64(event->function_id, TRACE_GC), kind);
	} else if (kind == EVENT_GC) {
		time_collection(stream, event->function_id);
	}
	return REPEAT_CONTINUE;
}

static long replay_step(__u32 step, void *context)
{
	const struct replay replay = *(const struct replay *)context;
	__u64 index = (__u64)step * EVENTS_PER_STEP;

#pragma unroll
	for (int i = 0; i < EVENTS_PER_STEP; i++) {
		if (index + i >= replay.scratch->event_cnt || replay_event(&replay, index + i))
			return REPEAT_STOP;
	}
	return REPEAT_CONTINUE;
}

__noinline int replay_events(struct trace_stream *stream, struct trace_scratch *scratch,
			     __u64 event_cnt)
{
	struct replay replay = { stream, scratch, the_call_cache() };

	if (!stream || !scratch || !replay.cache)
		return 0;
	scratch->anchor = control.trace.anchors[read_once(control.trace.anchor_cnt) % 2];
	scratch->real_stop_ns = until_stop_ns(~0ULL);
	scratch->event_cnt = event_cnt;
	repeat(EVENT_BATCH_CNT / EVENTS_PER_STEP, replay_step, &replay);
	return 0;
}

/* Returns whether it could read them. They never wrap: a full buffer is replayed at once. */
static __always_inline bool replay_new_events(struct trace_stream *stream,
					      const struct process_slot *process, __u64 event_cnt)
{
	__u64 first = stream->replayed_cnt % EVENT_BATCH_CNT;

	if (event_cnt > EVENT_BATCH_CNT - first)
		return false;

	struct trace_scratch *scratch = trace_scratch_at(claim_trace_scratch());

	if (!scratch)
		return false;

	bool readable =
		memory_read(NULL, scratch->events,
			    bounded(event_cnt, EVENT_BATCH_CNT) * sizeof(struct trace_event),
			    stream->buffer_addr + __builtin_offsetof(struct event_buffer, events) +
				    first * sizeof(struct trace_event));

	if (readable) {
		scratch->pauses = process->trace.pauses;
		scratch->real_limit_ns = bpf_ktime_get_ns();
		replay_events(stream, scratch, event_cnt);
	}
	release_trace_scratch(scratch);
	return readable;
}

/* A thread that runs on with no events has a stack that is no longer to be believed. */
static __always_inline void check_events_still_come(struct trace_stream *stream,
						    const struct process_slot *process,
						    const struct event_buffer_head *head)
{
	const struct pause_clock *pauses = &process->trace.pauses;
	__u64 value;

	if (stream->awaits_reset || read_once(control.trace.stop_ns))
		return;
	if (pauses->end_ns == PAUSE_OPEN || pauses->pause_cnt != stream->pause_cnt_at_reset) {
		lose_stack(stream, TRACE_UNTRACED);
	} else if (head->watched_addr && read_pointer(NULL, &value, head->watched_addr) &&
		   value != head->watched_value) {
		/* With no call open, its state is gone: it is ending, or back in C for now. */
		stream->is_displaced |= stream->depth > 0;
		lose_stack(stream, TRACE_UNTRACED);
	}
}

/* Returns whether the buffer is still there. */
__noinline int replay_buffer(struct trace_stream *stream, const struct process_slot *process,
			     int watches)
{
	struct event_buffer_head head;

	if (!stream || !process)
		return false;
	/* It has freed its buffers, and the program may be using that memory. */
	if (process->trace.hook.phase >= HOOK_LEFT) {
		if (!stream->awaits_reset)
			lose_stack(stream, TRACE_UNTRACED);
		return true;
	}
	if (!memory_read(NULL, &head, sizeof(head), stream->buffer_addr))
		return false;

	__u64 event_cnt = head.written_cnt - stream->replayed_cnt;

	if (event_cnt && !replay_new_events(stream, process, event_cnt)) {
		count_loss(LOSS_EVENTS_UNREAD, min_u64(event_cnt, 1ULL << 32));
		lose_stack(stream, TRACE_UNKNOWN);
		wake_recorder();
	}
	stream->replayed_cnt = head.written_cnt;
	if (watches)
		check_events_still_come(stream, process, &head);
	return true;
}

/* The recorder runs this for a stream whose thread was killed, or left by exit or exec. */
SEC("raw_tp")
int replay_leftovers(void *context)
{
	const struct leftover_events *left = bpf_map_lookup_elem(&leftovers, &(__u32){ 0 });

	if (!left)
		return false;

	struct trace_stream *stream = bpf_map_lookup_elem(&streams, &(__u32){ left->stream_index });
	struct trace_scratch *scratch = stream ? trace_scratch_at(claim_trace_scratch()) : NULL;

	if (!scratch)
		return false;
	bpf_probe_read_kernel(scratch->events, sizeof(scratch->events), left->events);
	scratch->pauses = stream->pauses_at_end;
	scratch->real_limit_ns = stream->real_end_ns;
	replay_events(stream, scratch, left->event_cnt);
	release_trace_scratch(scratch);
	return true;
}
