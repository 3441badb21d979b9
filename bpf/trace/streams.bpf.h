/* A stream's life: its start, what the scheduler does to it, and its end. */
#pragma once

#include "trace/tree.bpf.h"

#include <bpf/bpf_core_read.h>

/* Defined in streams.bpf.c, hook.bpf.c and calls.bpf.c. */
int start_stream(struct thread_slot *thread, const struct process_slot *process, int is_timed);
int settle_waits(struct trace_stream *stream, const struct thread_slot *thread,
		 const struct process_slot *process);
int end_unseen_wait(const struct thread_slot *thread);
int replay_buffer(struct trace_stream *stream, const struct process_slot *process, int watches);
int probe_collection(struct thread_slot *thread, __u64 marker);

static __always_inline struct trace_stream *stream_of(const struct thread_slot *thread)
{
	__u32 index = thread->stream_number - 1;

	return bpf_map_lookup_elem(&streams, &index);
}

static __always_inline struct trace_stream *timed_stream_of(const struct thread_slot *thread)
{
	struct trace_stream *stream = stream_of(thread);

	return stream && stream->is_timed ? stream : NULL;
}

static __always_inline void count_thread_left_out(struct thread_slot *thread)
{
	count_loss(LOSS_THREADS_FULL, !thread->was_left_out);
	thread->was_left_out = true;
}

static __always_inline __u64 until_stop_ns(__u64 real_ns)
{
	__u64 stop_ns = read_once(control.trace.stop_ns);

	return stop_ns ? min_u64(real_ns, stop_ns) : real_ns;
}

/* A probe brackets its work with these. A sample or a switch in between leaves the stream alone. */
static __always_inline void begin_probe_work(struct trace_stream *stream,
					     const struct thread_slot *thread)
{
	write_once(stream->is_busy, true);
	order_on_this_cpu();
	if (read_once(stream->last_wait.is_open))
		end_unseen_wait(thread);
}

static __always_inline void end_probe_work(struct trace_stream *stream)
{
	order_on_this_cpu();
	write_once(stream->is_busy, false);
}

/* Gives the current node the time up to a moment. */
static __always_inline void charge_until(struct trace_stream *stream,
					 const struct process_slot *process, __u64 real_ns)
{
	struct call_node *node = call_node_at(stream->node);

	real_ns = until_stop_ns(real_ns);
	if (node)
		node->time_ns +=
			take_time(stream, traced_time_ns(&process->trace.pauses, real_ns), real_ns);
}

/* The recorder replays what is left in its buffer, and closes its open calls. */
static __always_inline void end_stream(struct thread_slot *thread,
				       const struct process_slot *process)
{
	struct trace_stream *stream = stream_of(thread);

	if (!stream)
		return;
	write_once(thread->stream_number, 0);

	__u64 now_ns = bpf_ktime_get_ns();

	if (stream->is_timed)
		write_once(thread->clock.traced_until_ns, now_ns);
	stream->pauses_at_end = process->trace.pauses;
	stream->hook_at_end = process->trace.hook;
	order_on_this_cpu();
	write_once(stream->real_end_ns, now_ns);
	wake_recorder();
}

static __always_inline bool is_in_exec(const struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf covers every size. */
	return BPF_CORE_READ_BITFIELD(task, in_execve);
}

/*
 * At a sample or a switch-out, with the thread's clock just advanced. Replaying here is what puts a
 * wait at the right node, however many calls surround it in the batch.
 */
static __always_inline void catch_up_or_end_stream(struct task_struct *task,
						   struct thread_slot *thread,
						   const struct process_slot *process)
{
	struct trace_stream *stream = stream_of(thread);

	if (!stream || stream->is_busy)
		return;
	if (stream->last_wait.is_open || stream->real_preempted_at_ns)
		end_unseen_wait(thread);
	if (stream->is_timed)
		settle_waits(stream, thread, process);

	/* In an exit or an exec, its memory goes before the kernel tells of it. */
	bool is_exiting = task->flags & PF_EXITING;
	bool has_read =
		!stream->buffer_addr || (task->mm && replay_buffer(stream, process, !is_exiting));

	if (is_exiting && has_read)
		stream->is_flushed = true;
	if (is_exiting || (!has_read && is_in_exec(task)))
		end_stream(thread, process);
	else
		write_once(stream->real_caught_up_ns, thread->clock.since_ns);
}

static __always_inline void stream_begin_wait(struct trace_stream *stream,
					      const struct thread_slot *thread,
					      const struct process_slot *process)
{
	if (stream->is_busy) {
		stream->real_preempted_at_ns = thread->clock.left_ns;
		return;
	}
	charge_until(stream, process, thread->clock.left_ns);
	stream->last_wait.node = stream->node;
	stream->last_wait.kind = thread->clock.wait_kind;
	order_on_this_cpu();
	write_once(stream->last_wait.is_open, true);
}

static __always_inline void stream_end_wait(const struct thread_slot *thread, __u64 now_ns)
{
	struct trace_stream *stream = timed_stream_of(thread);
	const struct process_slot *process = process_of(thread);

	if (!stream || !process)
		return;

	const struct pause_clock *pauses = &process->trace.pauses;
	__u64 real_end_ns = until_stop_ns(now_ns);
	__u64 end_ns = traced_time_ns(pauses, real_end_ns);

	if (stream->real_preempted_at_ns) {
		stream->preempted_ns +=
			excess_u64(end_ns, traced_time_ns(pauses, stream->real_preempted_at_ns));
		stream->real_preempted_at_ns = 0;
	} else if (stream->last_wait.is_open) {
		__u64 time_ns = excess_u64(end_ns, stream->last_ns);

		/* In this order the recorder may see too little, never the same time twice. */
		write_once(stream->last_ns, stream->last_ns + time_ns);
		write_once(stream->last_wait.time_ns, time_ns);
		stream->last_wait.real_end_ns = real_end_ns;
		write_once(stream->last_wait.is_open, false);
	}
}

/* The time that a probe was preempted for is not its node's CPU time. */
int settle_preemption(struct trace_stream *stream);

static __always_inline void settle_any_preemption(struct trace_stream *stream)
{
	if (read_once(stream->preempted_ns) != stream->seen_preempted_ns)
		settle_preemption(stream);
}
