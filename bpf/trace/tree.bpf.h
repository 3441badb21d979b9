/* The aggregator: moves a stream through its tree. Both feeds go through these. */
#pragma once

#include "trace/maps.bpf.h"

/* Defined in tree.bpf.c. */
__u32 add_call_node(struct trace_stream *stream, __u32 parent, __u64 function_id);
int fold_call(struct trace_stream *stream, int kind);
int add_to_timeline(const struct trace_stream *stream, __u64 node_and_kind, __u64 real_end_ns,
		    __u64 duration_ns);
int leave_all_calls(struct trace_stream *stream);
int lose_stack(struct trace_stream *stream, __u64 marker);

static __always_inline struct call_node *call_node_at(__u32 index)
{
	return bpf_map_lookup_elem(&call_nodes, &index);
}

static __always_inline struct call_cache *the_call_cache(void)
{
	return bpf_map_lookup_elem(&call_caches, &(__u32){ 0 });
}

/* Finds or makes a child. Returns NULL if there is no room. */
static __always_inline struct call_node *child_node(struct trace_stream *stream,
						    struct call_cache *cache, __u32 parent,
						    __u64 function_id, __u32 *out_index)
{
	__u32 *guess =
		&cache->nodes[(function_id + parent * 0x632be5abULL) * 0x9e3779b97f4a7c15ULL >>
			      (64 - CALL_CACHE_BITS)];
	__u32 index = read_once(*guess);
	struct call_node *node = call_node_at(index);

	if (!node || node->key.function_id != function_id || node->key.parent != parent) {
		index = add_call_node(stream, parent, function_id);
		*guess = index;
		node = index == NO_CALL_NODE ? NULL : call_node_at(index);
	}
	*out_index = index;
	return node;
}

static __always_inline void count_entry(struct call_node *node, enum trace_event_kind kind)
{
	if (kind == EVENT_CALL)
		node->call_cnt++;
	else if (kind == EVENT_RESUME)
		node->resume_cnt++;
}

/* Returns the function's node, or NULL if the call was folded. */
static __always_inline struct call_node *enter_call(struct trace_stream *stream,
						    struct call_cache *cache, __u64 function_id,
						    enum trace_event_kind kind)
{
	struct call_node *node = NULL;
	__u32 index = NO_CALL_NODE;

	stream->step_cnt += kind != EVENT_CARRY;
	if (!stream->folded_cnt && stream->depth < TRACE_MAX_DEPTH)
		node = child_node(stream, cache, stream->node, function_id, &index);
	if (!node) {
		fold_call(stream, kind);
		return NULL;
	}
	count_entry(node, kind);
	node->entry = stream_position(stream);
	stream->node = index;
	stream->last_entered_node = index;
	stream->depth++;
	return node;
}

/* `node` is the stream's current one. */
static __always_inline void leave_call(struct trace_stream *stream, struct call_node *node)
{
	if (stream->folded_cnt) {
		if (!--stream->folded_cnt)
			stream->node = stream->unfolded_node;
	} else if (stream->depth) {
		struct call_span span = span_since_entry(node, stream_position(stream));

		if (span.time_ns > node->longest.time_ns)
			node->longest = span;
		stream->depth--;
		stream->node = node->key.parent;
	}
}

/* Takes the time since the stream's last event. An event may be stamped before a wait it follows.
 */
static __always_inline __u64 take_time(struct trace_stream *stream, __u64 at_ns, __u64 real_at_ns)
{
	__u64 time_ns = excess_u64(at_ns, stream->last_ns);

	stream->last_ns += time_ns;
	if (stream->keeps_timeline)
		add_to_timeline(stream, (__u64)stream->node << 32 | TIME_CPU, real_at_ns, time_ns);
	return time_ns;
}

/* With a collection's marker as it begins, and with 0 as it ends. */
static __always_inline void time_collection(struct trace_stream *stream, __u64 marker)
{
	struct stream_pauses *pauses =
		&stream->gc_pauses[stream->gc_generation % GC_GENERATION_SLOTS];
	__u64 pause_ns = stream->last_ns - stream->gc_start_ns;

	if (!marker && stream->gc_start_ns) {
		pauses->count++;
		pauses->total_ns += pause_ns;
		pauses->longest_ns = max_u64(pauses->longest_ns, pause_ns);
	}
	stream->gc_start_ns = marker ? stream->last_ns : 0;
	stream->gc_generation = marker - TRACE_GC;
}
