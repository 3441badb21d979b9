/* The call tree's rare steps: new nodes, folding, and the timeline. */
#include "trace/tree.bpf.h"

/* This share of the nodes is kept for markers, so that a full tree still has states and folds. */
#define MARKER_RESERVE_DIVISOR 8

__noinline __u32 claim_trace_scratch(void)
{
	__u32 index = 2 * bpf_get_smp_processor_id();

	for (int try = 0; try < SCRATCH_CLAIM_TRIES; try++, index++) {
		if (index >= control.trace.scratch_cnt)
			index = 0;

		struct trace_scratch *scratch = trace_scratch_at(index);

		if (scratch && !__sync_val_compare_and_swap(&scratch->is_claimed, false, true))
			return index;
	}
	return NO_SLOT;
}

static __always_inline __u32 take_node(__u64 function_id)
{
	struct trace_control *trace = &control.trace;
	__u64 limit = trace->node_capacity - 1;
	__u32 index;

	if (function_id >= TRACE_FIRST_FUNCTION)
		limit -= limit / MARKER_RESERVE_DIVISOR;
	if (read_once(trace->live_node_cnt) >= limit)
		return NO_CALL_NODE;
	if (bpf_map_pop_elem(&free_call_nodes, &index)) {
		if (read_once(trace->node_high_water) + 1 >= trace->node_capacity)
			return NO_CALL_NODE;
		index = __sync_fetch_and_add(&trace->node_high_water, 1) + 1;
	}
	__sync_fetch_and_add(&trace->live_node_cnt, 1);
	return index;
}

/* Finds the child, or makes it; with no parent, a root. Returns NO_CALL_NODE if there is no room.
 */
__noinline __u32 add_call_node(struct trace_stream *stream, __u32 parent, __u64 function_id)
{
	struct call_key key = { function_id, parent, 0 };
	const __u32 *known = bpf_map_lookup_elem(&call_index, &key);

	if (known || !stream)
		return known ? *known : NO_CALL_NODE;

	__u32 index = take_node(function_id);
	struct call_node *node = call_node_at(index);

	if (!node || index == NO_CALL_NODE)
		return NO_CALL_NODE;
	/* If this fails, a later call makes a twin, and the recorder adds the two up. */
	if (parent != NO_CALL_NODE)
		bpf_map_update_elem(&call_index, &key, &index, BPF_NOEXIST);
	node->key = key;
	node->older = stream->newest_node;
	order_on_this_cpu();
	write_once(stream->newest_node, index);
	return index;
}

__noinline int fold_call(struct trace_stream *stream, int kind)
{
	if (!stream)
		return 0;
	if (!stream->folded_cnt++) {
		bool is_too_deep = stream->depth >= TRACE_MAX_DEPTH;

		stream->unfolded_node = stream->node;
		stream->fold_loss = is_too_deep ? LOSS_TOO_DEEP : LOSS_TREE_FULL;
		stream->node = add_call_node(stream, stream->node,
					     is_too_deep ? TRACE_TOO_DEEP : TRACE_TREE_FULL);
		if (stream->node == NO_CALL_NODE)
			stream->node = stream->spare_node;
	}

	struct call_node *node = call_node_at(stream->node);

	if (node && kind != EVENT_CARRY) {
		count_entry(node, kind);
		count_loss(stream->fold_loss, 1);
	}
	return 0;
}

static long leave_step(__u32 index, void *context)
{
	struct trace_stream *stream = *(struct trace_stream **)context;
	struct call_node *node = call_node_at(stream->node);

	if (!node)
		return REPEAT_STOP;
	leave_call(stream, node);
	return REPEAT_CONTINUE;
}

__noinline int leave_all_calls(struct trace_stream *stream)
{
	if (!stream)
		return 0;
	stream->node = stream_open_node(stream);
	stream->folded_cnt = 0;
	repeat(bounded(stream->depth, TRACE_MAX_DEPTH), leave_step, &stream);
	stream->node = stream->root_node;
	stream->depth = 0;
	stream->awaits_reset = false;
	stream->top_frame_addr = 0;
	return 0;
}

/* The stream no longer knows where its thread is. Its time goes to a marker until it does. */
__noinline int lose_stack(struct trace_stream *stream, __u64 marker)
{
	if (!stream)
		return 0;
	leave_all_calls(stream);
	stream->node = add_call_node(stream, stream->root_node, marker);
	if (stream->node == NO_CALL_NODE)
		stream->node = stream->spare_node;
	stream->awaits_reset = true;
	stream->gc_start_ns = 0;
	return 0;
}

__noinline int add_to_timeline(const struct trace_stream *stream, __u64 node_and_kind,
			       __u64 real_end_ns, __u64 duration_ns)
{
	struct trace_control *trace = &control.trace;
	__u32 index = NO_SLOT;

	if (!stream)
		return 0;
	if (read_once(trace->timeline_cnt) < trace->timeline_capacity)
		index = __sync_fetch_and_add(&trace->timeline_cnt, 1);

	struct timeline_entry *entry = bpf_map_lookup_elem(&timeline, &index);

	if (!entry) {
		count_loss(LOSS_TIMELINE_FULL, 1);
		return 0;
	}
	entry->real_end_ns = real_end_ns;
	entry->duration_ns = duration_ns;
	entry->node = node_and_kind >> 32;
	entry->kind = (__u32)node_and_kind;
	order_on_this_cpu();
	write_once(entry->thread_id, stream->thread_id);
	return 0;
}
