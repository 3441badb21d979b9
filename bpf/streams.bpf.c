/* Starts streams, and charges their waits to the tree. */
#include "trace/streams.bpf.h"

/* Returns whether there was room. A thread that has none goes on being sampled. */
__noinline int start_stream(struct thread_slot *thread, const struct process_slot *process,
			    int is_timed)
{
	if (!thread || !process || read_once(control.trace.stop_ns))
		return false;

	__u32 index = take_slot(&free_streams, &control.trace.stream_high_water);
	struct trace_stream *stream = bpf_map_lookup_elem(&streams, &index);

	if (!stream) {
		count_thread_left_out(thread);
		return false;
	}
	stream->image_id = process->image_id;
	stream->root_node = add_call_node(stream, NO_CALL_NODE, 0);
	if (stream->root_node != NO_CALL_NODE)
		stream->spare_node = add_call_node(stream, stream->root_node, TRACE_TREE_FULL);
	stream->node = stream->root_node;
	stream->is_timed = is_timed;
	stream->keeps_timeline = is_timed && control.trace.timeline_capacity;
	stream->seen_runqueue_ns = thread->clock.traced_runqueue_ns;
	stream->seen_stolen_ns = thread->clock.traced_stolen_ns;
	stream->pause_cnt_at_reset = process->trace.pauses.pause_cnt;
	/* It keeps the stream, empty, so as not to try again at each event. */
	if (stream->spare_node == NO_CALL_NODE) {
		count_thread_left_out(thread);
		stream->is_timed = false;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	stream->last_ns = traced_time_ns(&process->trace.pauses, now_ns);
	if (stream->is_timed) {
		write_once(thread->clock.traced_from_ns, now_ns);
		write_once(thread->clock.traced_until_ns, 0);
	}
	order_on_this_cpu();
	write_once(stream->thread_id, thread->id);
	write_once(thread->stream_number, index + 1);
	return true;
}

__noinline int add_wait(struct trace_stream *stream, __u32 parent, __u32 kind, __u64 time_ns,
			__u64 real_end_ns)
{
	struct call_cache *cache = the_call_cache();
	__u32 index;

	if (!stream || !cache || !time_ns)
		return 0;

	struct call_node *node = child_node(stream, cache, parent, time_slot(kind), &index);

	if (node) {
		node->time_ns += time_ns;
		node->call_cnt++;
	} else {
		stream->unplaced_ns[time_slot(kind)] += time_ns;
	}
	if (stream->keeps_timeline && real_end_ns)
		add_to_timeline(stream, (__u64)parent << 32 | kind, real_end_ns, time_ns);
	return 0;
}

/* For the current thread, whose switch-in went unseen if it still has a wait open. */
__noinline int end_unseen_wait(const struct thread_slot *thread)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	if (thread)
		stream_end_wait(thread, thread_clock_resumed_ns(&thread->clock, bpf_ktime_get_ns(),
								task->se.sum_exec_runtime));
	return 0;
}

__noinline int settle_preemption(struct trace_stream *stream)
{
	if (!stream)
		return 0;

	__u64 time_ns = read_once(stream->preempted_ns) - stream->seen_preempted_ns;

	stream->seen_preempted_ns += time_ns;
	stream->seen_runqueue_ns += time_ns;
	stream->last_ns += time_ns;
	return add_wait(stream, stream->node, TIME_RUNQUEUE, time_ns, 0);
}

/* Call it after the thread's clock has advanced past its last wait. */
__noinline int settle_waits(struct trace_stream *stream, const struct thread_slot *thread,
			    const struct process_slot *process)
{
	if (!stream || !thread || !process)
		return 0;
	settle_any_preemption(stream);

	const struct thread_clock *clock = &thread->clock;
	struct stream_wait wait = stream->last_wait;
	__u64 runqueue_ns = min_u64(excess_u64(clock->traced_runqueue_ns, stream->seen_runqueue_ns),
				    wait.time_ns);

	if (process->trace.pauses.end_ns != PAUSE_OPEN && !read_once(control.trace.stop_ns))
		stream->stolen_ns += clock->traced_stolen_ns - stream->seen_stolen_ns;
	stream->seen_stolen_ns = clock->traced_stolen_ns;
	stream->seen_runqueue_ns = clock->traced_runqueue_ns;
	if (!wait.time_ns)
		return 0;
	write_once(stream->last_wait.time_ns, 0);
	if (wait.kind == TIME_RUNQUEUE)
		runqueue_ns = wait.time_ns;
	add_wait(stream, wait.node, wait.kind, wait.time_ns - runqueue_ns,
		 wait.real_end_ns - runqueue_ns);
	return add_wait(stream, wait.node, TIME_RUNQUEUE, runqueue_ns, wait.real_end_ns);
}
