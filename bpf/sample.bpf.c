/* The cpu-clock perf event: counts where followed threads are while they run. */
#include "task.bpf.h"

SEC("perf_event")
int on_sample(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);

	if (!thread || !thread->clock.since_ns)
		return 0;

	struct process_slot *process = process_of(thread);
	struct cpu_scratch *cpu = this_cpu_scratch();
	struct sched_counters counters;

	if (!process || !cpu)
		return 0;
	/* A thread that never leaves its CPU has only these moments to notice stolen time. */
	read_sched_counters(task, false, &counters);
	begin_clock_update(thread);
	advance_clock(thread, &counters);
	end_clock_update(thread);
	thread->sample_cnt++;

	note_current_task(task, thread, process);
	walk_current_stack(thread, process, cpu, task->flags & PF_EXITING);

	struct counter_key key = {
		.stack_id = cpu->walk.stack.stack_id,
		.thread_id = thread->id,
		.kind = TIME_CPU,
	};
	struct counter one = { .event_cnt = 1 };

	if (cpu->walk.in_gc) {
		key.kind = thread->gc.start_ns ? TIME_GC_PROBED : TIME_GC_INFERRED;
		key.gc_generation = cpu->walk.gc_generation;
	}
	count_time(thread, &key, &one, thread->epoch);
	return 0;
}
