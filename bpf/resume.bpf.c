/*
 * The end of a wait. These run in the thread itself, before it has left the scheduler, so its stack
 * is still that of the wait. The loader makes them kprobes on a kernel without sched_exit_tp.
 *
 * Interrupts are on. Until the wait has ended, samples and the hook for wake-ups leave the thread
 * alone, and so they leave this CPU's scratch space alone too.
 */
#include "flight.bpf.h"
#include "native.bpf.h"
#include "trace/streams.bpf.h"

static __always_inline bool is_poor(const struct stack_record *stack)
{
	return stack->end == STACK_NO_INTERPRETER || stack->end == STACK_READ_FAULT;
}

static __always_inline void walk_wait(void *context, const struct task_struct *task,
				      struct thread_slot *thread, __u64 now_ns,
				      enum recording_mode mode)
{
	struct process_slot *process = process_of(thread);
	struct cpu_scratch *cpu = this_cpu_scratch();
	struct thread_clock *clock = &thread->clock;

	if (!process || !cpu)
		return;
	cpu->now_ns = now_ns;
	walk_current_stack(thread, process, cpu,
			   task->flags & PF_EXITING || (thread->is_new && !clock->switch_cnt));
	clock->stack_id = cpu->walk.stack.stack_id;
	clock->step_ns = 0;
	/* The recorder can fault pages in. */
	if (is_poor(&cpu->walk.stack) && thread->blocked.left_ns == clock->left_ns &&
	    thread->blocked.stack_id) {
		clock->stack_id = thread->blocked.stack_id;
		return;
	}
	if (mode != MODE_TRACES) {
		native_begin(context, thread, &cpu->walk, true);
		look_for_request(thread, process, cpu);
		if (clock->wait_kind == TIME_GIL || clock->wait_kind == TIME_LOCK)
			cpu->walk.labels.holder_stack_id = find_holder(thread, process, cpu);
		if (wait_may_have_peer(clock->wait_kind))
			find_current_peer(&cpu->walk.labels.peer);
	}
	if (mode == MODE_TASKS) {
		clock->stack_id = link_current_stack(thread, process, cpu);
		clock->step_ns = seen_step_ns(thread, cpu->now_ns);
	}
	if (mode != MODE_TRACES)
		clock->stack_id = native_end(thread, process, label_stack(cpu, clock->stack_id));
}

/* A GIL waiter may be about to force the GIL out of a finalizer: see walk/gc.h. */
static __always_inline void look_before_taking_gil(struct thread_slot *thread)
{
	struct process_slot *process = process_of(thread);
	struct cpu_scratch *cpu =
		process && may_be_collecting(thread, process) ? this_cpu_scratch() : NULL;

	if (cpu)
		observe_collector(thread, process, &cpu->walk);
}

static __always_inline int resume_current_task(void *context, enum recording_mode mode)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);

	/* The scheduler may have let it run on. */
	if (!thread || thread->clock.resumed_ns || !thread->clock.since_ns)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	__u64 weight_ns = mode == MODE_TRACES && timed_stream_of(thread)
				  ? 0
				  : timekeeping_draw_wait(thread, now_ns);

	if (weight_ns)
		walk_wait(context, task, thread, now_ns, mode);
	/* After any walk, since a collection may begin while that takes its time. */
	if (thread->clock.wait_kind == TIME_GIL &&
	    !(mode == MODE_TRACES && timed_stream_of(thread)))
		look_before_taking_gil(thread);
	if (mode == MODE_TRACES)
		stream_end_wait(thread, now_ns);
	if (mode != MODE_TRACES && thread->poll_run.start_ns &&
	    thread->clock.wait_kind == TIME_POLL)
		poll_run_note_return(thread, now_ns, weight_ns);
	else if (mode != MODE_TRACES && settings.limit_ns[EPISODE_WAIT] && weight_ns &&
		 wait_is_watched(thread->clock.wait_kind))
		watch_end_episode(thread, EPISODE_WAIT, thread->clock.left_ns, now_ns);
	timekeeping_end_wait(thread, now_ns, weight_ns);
	return 0;
}

SEC("raw_tp")
int on_resume(void *context)
{
	return resume_current_task(context, MODE_SAMPLES);
}

SEC("raw_tp")
int on_task_resume(void *context)
{
	return resume_current_task(context, MODE_TASKS);
}

SEC("raw_tp")
int on_traced_resume(void *context)
{
	return resume_current_task(context, MODE_TRACES);
}
