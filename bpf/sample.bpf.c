/* The cpu-clock perf event: counts where followed threads are while they run. */
#include "flight.bpf.h"
#include "native.bpf.h"
#include "trace/signal.bpf.h"
#include "trace/streams.bpf.h"

/* The evaluation loop is longer than this in every build. */
#define EVAL_LOOP_MIN_BYTES 16384
#define STATELESS_SAMPLES_MIN 3

/*
 * For a sample with no Python frame. A thread that is seen in the evaluation loop, while the GIL
 * is held by a state not known as its own, has frames that the walk doesn't find.
 */
__noinline int check_frameless_sample(struct thread_slot *thread,
				      const struct process_slot *process)
{
	if (!thread || !process || !is_understood(process))
		return 0;
	const struct py_runtime *runtime = &process->runtime;
	__u64 code_off =
		arch_user_program_counter(bpf_get_current_task_btf()) - runtime->static_start_addr;
	__u64 holder_addr = 0;

	if (!read_pointer(NULL, &holder_addr,
			  runtime->main_gil_addr + runtime->layout.gil_holder) ||
	    !holder_addr || holder_addr == thread->python.state_addr)
		return 0;
	thread->stateless_sample_cnt +=
		runtime->eval_off && code_off - runtime->eval_off < EVAL_LOOP_MIN_BYTES;
	if (thread->stateless_sample_cnt >= STATELESS_SAMPLES_MIN)
		count_loss(LOSS_STATE_UNKNOWN, 1);
	return 0;
}

/* Returns whether the sample has been used up, so that it needs no stack. */
static __always_inline bool sample_stream(struct task_struct *task, struct thread_slot *thread,
					  struct process_slot *process)
{
	struct trace_stream *stream = stream_of(thread);

	if (!stream)
		return false;

	bool is_in_probe = stream->is_busy || arch_is_at_probe(task, stream->probe_addrs[0]) ||
			   arch_is_at_probe(task, stream->probe_addrs[1]);

	if (!stream->is_timed) {
		struct counter_key key = { OVERHEAD_STACK_ID, thread->id, TIME_CPU, 0 };

		if (is_in_probe)
			timekeeping_count_sample(thread, &key, 0);
		return is_in_probe;
	}
	if (!read_once(control.trace.stop_ns)) {
		stream->sample_cnt++;
		stream->probe_sample_cnts[stream->last_was_entry % 2] += is_in_probe;
	}
	catch_up_or_end_stream(task, thread, process);
	return true;
}

static __always_inline int sample_current_task(void *context, enum recording_mode mode)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);

	if (!thread && mode != MODE_TRACES)
		return settings.discovers ? watch_current_task(true) : 0;
	/* One that is back in its own code has had no program for the end of its wait. */
	if (!thread || !thread->clock.since_ns ||
	    (timekeeping_is_waking(thread) && !arch_sampled_user_code(context)))
		return 0;

	struct process_slot *process = process_of(thread);
	struct cpu_scratch *cpu = this_cpu_scratch();
	struct sched_counters counters;

	if (!process || !cpu)
		return 0;
	/* A thread that never leaves its CPU has only these moments to notice stolen time. */
	read_sched_counters(task, false, &counters);
	begin_clock_update(thread);
	timekeeping_advance(thread, &counters);
	end_clock_update(thread);
	thread->sample_cnt++;
	close_unprobed_collection(thread, process);

	note_current_task(task, thread, process);
	if (mode == MODE_TRACES && arch_sampled_user_code(context))
		send_wanted_signal(thread);
	if (mode == MODE_TRACES && sample_stream(task, thread, process))
		return 0;
	cpu->now_ns = thread->clock.since_ns;
	walk_current_stack(thread, process, cpu, task->flags & PF_EXITING);
	if (!cpu->walk.top_frame_addr)
		check_frameless_sample(thread, process);

	struct counter_key key = {
		.stack_id = cpu->walk.stack.stack_id,
		.thread_id = thread->id,
		.kind = TIME_CPU,
	};

	if (cpu->walk.in_gc) {
		key.kind = thread->gc.start_ns ? TIME_GC_PROBED : TIME_GC_INFERRED;
		key.gc_generation = cpu->walk.gc_generation;
	}
	if (mode != MODE_TRACES && has_triggers()) {
		extend_last_walk(&thread->watch, &thread->clock);
		watch_walk(thread, &cpu->walk);
		watch_gil(thread, process, thread->clock.resumed_ns, false);
	}
	if (mode != MODE_TRACES) {
		native_begin(context, thread, &cpu->walk, false);
		if (process->live_thread_cnt > 1)
			note_gil_sample(thread, process, cpu);
		look_for_request(thread, process, cpu);
	}
	if (mode == MODE_TASKS)
		key.stack_id = link_current_stack(thread, process, cpu);
	if (mode != MODE_TRACES)
		key.stack_id = native_end(thread, process, label_stack(cpu, key.stack_id));
	return timekeeping_count_sample(thread, &key,
					mode == MODE_TASKS ? seen_step_ns(thread, cpu->now_ns) : 0);
}

SEC("perf_event")
int on_sample(void *context)
{
	return sample_current_task(context, MODE_SAMPLES);
}

SEC("perf_event")
int on_task_sample(void *context)
{
	return sample_current_task(context, MODE_TASKS);
}

SEC("perf_event")
int on_traced_sample(void *context)
{
	return sample_current_task(context, MODE_TRACES);
}
