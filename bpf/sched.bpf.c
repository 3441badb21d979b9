/* Context switches, each of which begins a wait. resume.bpf.c has the other end. */
#include "flight.bpf.h"
#include "trace/streams.bpf.h"

#include <bpf/bpf_tracing.h>

#define ENDED_THREADS_WAKE_CNT 64

/* A thread may hand the GIL on, or wait for it, before it has ever been walked. */
static __always_inline bool should_seek_state(const struct thread_slot *thread)
{
	__u64 switch_cnt = thread->clock.switch_cnt;

	return !thread->python.state_addr && !(switch_cnt & (switch_cnt - 1));
}

/* Without probes, a collection is seen only in the interpreter's memory: see walk/gc.h. */
static __always_inline void look_at_interpreter(struct thread_slot *thread,
						struct process_slot *process, bool watches)
{
	bool watches_gc = watches && settings.limit_ns[EPISODE_GC];
	bool observes =
		!process->gc_probed &&
		(watches_gc || (process->live_thread_cnt > 1 &&
				(should_seek_state(thread) || may_be_collecting(thread, process))));

	if (!observes && !should_seek_state(thread))
		return;

	struct cpu_scratch *cpu = this_cpu_scratch();

	if (!cpu || !is_understood(process))
		return;
	if (should_seek_state(thread))
		seek_thread_state(thread, process, &cpu->walk);
	if (!observes)
		return;
	observe_collector(thread, process, &cpu->walk);
	if (!watches_gc)
		return;
	/* From 3.15, only the frames tell whose collection it is. */
	if (cpu->walk.in_gc && cpu->walk.gc_needs_trigger) {
		cpu->now_ns = thread->clock.since_ns;
		walk_current_stack(thread, process, cpu, false);
	}
	watch_walk(thread, &cpu->walk);
}

static __always_inline void end_thread(struct task_struct *task, struct thread_slot *thread,
				       struct process_slot *process, bool watches)
{
	bpf_probe_read_kernel_str(thread->comm, COMM_SZ, task->comm);
	timekeeping_close_entry(thread);
	if (watches)
		watch_death(thread, process);
	if (retire_thread(task, thread, process) &&
	    ((!read_once(process->live_thread_cnt) && !settings.is_patient) ||
	     read_once(control.ended_thread_cnt) >=
		     min_u64(ENDED_THREADS_WAKE_CNT, settings.slot_capacity / 8)))
		wake_recorder();
}

static __always_inline void switch_out(struct task_struct *task, struct thread_slot *thread,
				       bool preempted, __u32 task_state, bool traces)
{
	struct process_slot *process = process_of(thread);
	struct thread_clock *clock = &thread->clock;
	bool watches = !traces && has_triggers();
	struct sched_counters counters;

	if (!process)
		return;
	read_sched_counters(task, true, &counters);
	begin_clock_update(thread);
	timekeeping_advance(thread, &counters);
	close_unprobed_collection(thread, process);
	if (watches) {
		thread->watch.polled_ns = stall_start_ns(&thread->watch, clock);
		thread->watch.resumed_ns = clock->resumed_ns;
		extend_last_walk(&thread->watch, clock);
	}
	timekeeping_begin_wait(thread);
	if (traces)
		catch_up_or_end_stream(task, thread, process);
	if (task_state & TASK_DEAD) {
		end_thread(task, thread, process, watches);
	} else if (clock->since_ns) {
		note_current_task(task, thread, process);
		if (!traces && settings.native_parts & NATIVE_USER)
			arch_user_registers(task, &thread->registers);

		struct trace_stream *stream = traces ? timed_stream_of(thread) : NULL;

		if (!stream && !(task->flags & PF_EXITING))
			look_at_interpreter(thread, process, watches);
		clock->wait_kind = preempted || task_state == TASK_RUNNING
					   ? TIME_RUNQUEUE
					   : blocked_kind(task, task_state, thread, process);
		if (!traces && (clock->wait_kind == TIME_POLL || thread->poll_run.start_ns))
			poll_run_note_switch(thread);
		if (stream)
			stream_begin_wait(stream, thread, process);
		if (watches)
			watch_gil(thread, process, thread->watch.resumed_ns,
				  clock->wait_kind == TIME_GIL);
	}
	end_clock_update(thread);
}

/* This runs in the thread before it, so there is no stack to walk. */
static __always_inline void switch_in(struct thread_slot *thread, bool traces)
{
	__u64 now_ns = bpf_ktime_get_ns();

	begin_clock_update(thread);
	timekeeping_end_unwalked_wait(thread, now_ns);
	end_clock_update(thread);
	if (traces)
		stream_end_wait(thread, now_ns);
}

static __always_inline int switch_tasks(bool preempted, struct task_struct *prev,
					struct task_struct *next, __u32 prev_state, bool traces)
{
	struct thread_slot *thread = thread_of(prev);

	if (thread)
		switch_out(prev, thread, preempted, prev_state, traces);
	thread = control.polls_waits ? thread_of(next) : NULL;
	if (thread)
		switch_in(thread, traces);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	return switch_tasks(preempted, prev, next, prev_state, false);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_traced_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	return switch_tasks(preempted, prev, next, prev_state, true);
}

/*
 * From 6.12 a thread that has blocked can stay in the run queue for a while. If it moves to another
 * CPU then, the scheduler takes it for queued from that moment, through all of its wait.
 */
static __always_inline void note_false_queueing(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info.last_queued) || !task->sched_info.last_queued)
		return;

	struct thread_slot *thread = thread_of(task);

	if (thread && !thread->clock.resumed_ns && thread->clock.wait_kind != TIME_RUNQUEUE)
		thread->woken_ns = bpf_ktime_get_ns();
}

/*
 * A thread that lets the GIL go wakes a waiter before that one can take it. This is the last
 * moment at which the GIL tells who is collecting: see walk/gc.h.
 */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *woken_task)
{
	note_false_queueing(woken_task);

	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *woken = task->tgid == woken_task->tgid ? thread_of(woken_task) : NULL;

	/* One that is off its CPU is woken with interrupts off, which the scratch space needs. */
	if (!woken || woken->clock.resumed_ns)
		return 0;
	if (settings.finds_holders && woken->clock.wait_kind == TIME_LOCK) {
		struct blocking_call call;

		arch_blocking_call(woken_task, &call);
		note_lock_holder(woken, call.args[0]);
	}
	if (woken->clock.wait_kind != TIME_GIL)
		return 0;

	struct thread_slot *thread = thread_of(task);
	struct process_slot *process = thread ? process_of(thread) : NULL;
	struct cpu_scratch *cpu = this_cpu_scratch();

	if (!process || !cpu || !thread->clock.resumed_ns)
		return 0;
	thread->watch.woke_gil_waiter = true;
	if (!timed_stream_of(thread) && may_be_collecting(thread, process))
		observe_collector(thread, process, &cpu->walk);
	return 0;
}
