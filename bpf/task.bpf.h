/* Reads what the programs need from the kernel's task_struct. */
#pragma once

#include "maps.bpf.h"
#include "wait_kind.h"

#include <bpf/bpf_core_read.h>

/* Each has its own programs, so that none waits for the others' code to be verified. */
enum recording_mode {
	MODE_SAMPLES,
	MODE_TASKS,
	MODE_TRACES,
};

static __always_inline void read_sched_counters(const struct task_struct *task, bool is_switch,
						struct sched_counters *out)
{
	__builtin_memset(out, 0, sizeof(*out));
	out->exec_ns = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		out->delay_ns = task->sched_info.run_delay;
	out->staleness_ns = is_switch ? 0 : settings.exec_staleness_ns;
}

/* A task's place in pitviper's PID namespace, if it is in that or in one nested below. */
static __always_inline const struct upid *visible_number(const struct task_struct *task)
{
	const void *numbers = (const void *)BPF_CORE_READ(task, thread_pid) +
			      bpf_core_field_offset(struct pid, numbers);

	return numbers + (__u64)control.pid_level * bpf_core_type_size(struct upid);
}

static __always_inline __u32 visible_id(const struct task_struct *task)
{
	const struct upid *number = visible_number(task);

	return BPF_CORE_READ(number, nr);
}

/* What a task that is not runnable waits for. */
static __always_inline enum time_kind blocked_kind(struct task_struct *task, __u32 task_state,
						   struct thread_slot *thread,
						   const struct process_slot *process)
{
	struct blocking_call call;

	if (task_state & (TASK_STOPPED_BIT | TASK_TRACED_BIT | TASK_FROZEN) ||
	    task->jobctl & JOBCTL_TRAP_FREEZE)
		return TIME_OTHER;
	arch_blocking_call(task, &call);
	/* After a stop, the kernel resumes a timed wait under this number. */
	if (call.number == ARCH_RESTART_SYSCALL)
		return thread->last_call_kind ? thread->last_call_kind : TIME_OTHER;
	thread->last_call_kind = classify_wait(NULL, &process->runtime, &thread->python, &call,
					       task_state & TASK_UNINTERRUPTIBLE);
	return thread->last_call_kind;
}

/* Keeps what the recorder needs to understand the current thread and its process up to date. */
static __always_inline void note_current_task(struct task_struct *task, struct thread_slot *thread,
					      struct process_slot *process)
{
	thread->thread_pointer = arch_thread_pointer(task);
	if (is_understood(process) ||
	    (process->runs_known_python && recognise_interpreter(process)) ||
	    process->python_verdict == VERDICT_NOT_PYTHON_UNTIL_TICK)
		return;

	/* For each direct load of a pointer, the verifier searches all the kernel's types by name.
	 */
	__u64 code_pages = BPF_CORE_READ(task, mm, exec_vm);

	if (code_pages && code_pages != process->seen_code_pages) {
		process->seen_code_pages = code_pages;
		process->python_verdict = VERDICT_OPEN;
		wake_recorder();
	}
}

static __always_inline bool interpreter_is_collecting(const struct thread_slot *thread,
						      const struct process_slot *process)
{
	const struct py_runtime *runtime = &process->runtime;
	__u32 is_collecting = 0;

	memory_read(NULL, &is_collecting, sizeof(is_collecting),
		    gc_state_addr(runtime, &thread->python) + runtime->layout.gc_collecting);
	return is_collecting;
}

/* Whether observe_collector() could learn anything. This runs at every switch, so it is one read.
 */
static __always_inline bool may_be_collecting(const struct thread_slot *thread,
					      const struct process_slot *process)
{
	return !process->gc_probed && thread->python.state_addr &&
	       (interpreter_is_collecting(thread, process) || process->collector.state_addr);
}

/*
 * A collection that has outlasted the probes ends when memory first shows that it is over. The
 * thread's clock must be up to date.
 */
static __always_inline void close_unprobed_collection(struct thread_slot *thread,
						      const struct process_slot *process)
{
	if (!thread->gc.start_ns || process->gc_probed ||
	    interpreter_is_collecting(thread, process))
		return;
	write_once(thread->gc.start_ns, 0);
	order_accesses();
	thread->gc.cpu_ns[thread->gc.generation % GC_GENERATION_SLOTS] +=
		excess_u64(thread->clock.total_ns[TIME_CPU], thread->gc.start_cpu_ns);
}

static __always_inline bool lacks_gil(const struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 holder_addr = 0;
	__u32 is_locked = 0;

	/* Where it is disabled, nobody has ever held it. */
	read_pointer(NULL, &holder_addr, walk->thread.gil_addr + layout->gil_holder);
	if (holder_addr != walk->thread.state_addr)
		return holder_addr && layout->interp_world_stopper == PY_ABSENT;
	memory_read(NULL, &is_locked, sizeof(is_locked),
		    walk->thread.gil_addr + layout->gil_locked);
	return !is_locked && layout->interp_world_stopper == PY_ABSENT;
}

/* After link_current_stack(). */
static __always_inline __u64 seen_step_ns(const struct thread_slot *thread, __u64 now_ns)
{
	return thread->step_id ? now_ns - thread->step_start_ns : 0;
}

/* Ends a thread's record. Both its last switch and a late adoption may try; one succeeds. */
static __always_inline bool retire_thread(const struct task_struct *task,
					  struct thread_slot *thread, struct process_slot *process)
{
	__u64 key = (__u64)task;

	/* Before the address can be another task's, or the slot another thread's. */
	write_once(thread->task_addr, 0);
	if (bpf_map_delete_elem(&thread_indexes, &key))
		return false;
	/* The probes hang on the first thread, and fall silent with it. */
	if (thread->tid == process->pid &&
	    !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT)) {
		process->gc_probed = false;
		process->probe_loss_cnt++;
	}

	__u64 peak_pages = BPF_CORE_READ(task, signal, maxrss);

	if (peak_pages > process->earlier_peak_pages)
		process->exit_peak_pages = peak_pages;
	write_once(thread->clock.ended, true);
	/* The recorder goes by these counts to find the thread ended. */
	order_accesses();
	__sync_fetch_and_add(&control.ended_thread_cnt, 1);
	__sync_fetch_and_add(&process->live_thread_cnt, -1);
	return true;
}
