/*
 * Notes when each stall, collection and GIL wait starts, and reports the long ones as they end.
 * A thread that hangs runs no program, so it is the recorder that finds those still open.
 */
#include "flight.bpf.h"
#include "send.bpf.h"

#include <bpf/bpf_tracing.h>

/* Going round CPython's loop of timed waits takes far less. */
#define GIL_RETRY_MAX_NS (100 * NS_PER_US)

/* A call needs less of the C stack once the interpreter has specialized it. */
#define SELECTOR_RISE_MAX_BYTES 512

#define SIG_DFL 0
#define EXIT_SIGNAL_MASK 0x7f

static __always_inline int report_if_long(const struct thread_slot *thread,
					  struct episode_record record)
{
	__u64 limit_ns = settings.limit_ns[bounded(record.kind, EPISODE_KIND_CNT - 1)];

	if (!record.start_ns || !limit_ns || excess_u64(record.end_ns, record.start_ns) < limit_ns)
		return 0;
	record.type = RECORD_EPISODE;
	record.thread_id = thread->id;
	if (!send_record(&record, sizeof(record)))
		__sync_fetch_and_add(&control.lost[LOSS_EPISODES], 1);
	wake_recorder();
	return 0;
}

__noinline int watch_end_episode(const struct thread_slot *thread, __u32 kind, __u64 start_ns,
				 __u64 end_ns)
{
	if (!thread)
		return 0;
	struct episode_record record = {
		.kind = kind,
		.is_estimate = kind == EPISODE_GC && start_ns == thread->watch.gc_start_ns,
		.wait_kind = thread->clock.wait_kind,
		.stack_id = thread->clock.stack_id,
		.start_ns = start_ns,
		.end_ns = end_ns,
	};

	return report_if_long(thread, record);
}

__noinline int watch_end_polls(const struct thread_slot *thread, __u64 end_ns)
{
	if (!thread)
		return 0;
	struct episode_record record = {
		.kind = EPISODE_WAIT,
		.wait_kind = TIME_POLL,
		.stack_id = thread->poll_run.stack_id,
		.start_ns = thread->poll_run.start_ns,
		.end_ns = end_ns,
	};

	return report_if_long(thread, record);
}

/*
 * A loop's own selector is always at one depth of the C stack. What the loop calls is at another,
 * and in a context that the loop has entered. A loop that starts later may look so. That shows at
 * its second poll, which has the same context as its first though it has entered others in between.
 * Until then the recorder tells by the stack: see triggers/thread_inspection.c.
 */
static __always_inline bool is_inner_epoll(struct thread_slot *thread, __u64 stack_pointer)
{
	struct thread_watch *watch = &thread->watch;
	const struct process_slot *process = process_of(thread);
	struct {
		__u64 addr;
		__u64 version;
	} context;

	if (!watch->selector_sp || stack_pointer - watch->selector_sp < SELECTOR_RISE_MAX_BYTES ||
	    !process || !thread->python.state_addr ||
	    !memory_read(NULL, &context, sizeof(context),
			 thread->python.state_addr + process->runtime.context_version_off -
				 sizeof(context.addr)) ||
	    !context.addr ||
	    (context.addr == watch->inner_context_addr &&
	     context.version != watch->inner_context_version))
		return false;
	watch->inner_context_addr = context.addr;
	watch->inner_context_version = context.version;
	return true;
}

/* A busy loop polls without ever leaving its CPU, so context switches don't tell. */
static __always_inline int enter_selector(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);

	if (!thread)
		return 0;

	struct thread_watch *watch = &thread->watch;
	__u64 start_ns = stall_start_ns(watch, &thread->clock);
	__u64 stack_pointer = arch_user_stack_pointer(task);

	if (is_inner_epoll(thread, stack_pointer)) {
		write_once(watch->polled_ns, start_ns);
		write_once(watch->last_epoll_was_inner, true);
		return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	watch->selector_sp = stack_pointer;
	watch->inner_context_addr = 0;
	write_once(watch->polled_ns, now_ns);
	write_once(watch->last_epoll_was_inner, false);
	return watch_end_episode(thread, EPISODE_STALL, start_ns, now_ns);
}

SEC("fentry/" ARCH_SYSCALL_PREFIX "epoll_wait")
int on_epoll_wait(void *context)
{
	return enter_selector();
}

SEC("fentry/" ARCH_SYSCALL_PREFIX "epoll_pwait")
int on_epoll_pwait(void *context)
{
	return enter_selector();
}

SEC("fentry/" ARCH_SYSCALL_PREFIX "epoll_pwait2")
int on_epoll_pwait2(void *context)
{
	return enter_selector();
}

/* Where those are refused. Every system call on the host pays for this one. */
SEC("tp_btf/sys_enter")
int BPF_PROG(on_system_call, struct pt_regs *regs, long number)
{
	return arch_call_is_epoll(number) ? enter_selector() : 0;
}

static __always_inline __u64 read_collection_id(const struct walk *walk)
{
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 gc_addr = walk->thread.interp_addr + layout->interp_gc, stats_addr;
	__u32 counts[2] = { 0 };

	if (layout->gc_young_collections != PY_ABSENT)
		return walk->collector.collection_id;
	/* With no running count, these at least seldom come round again so soon. */
	if (layout->gc_stats_pointer == PY_ABSENT) {
		memory_read(NULL, &counts[0], sizeof(*counts), gc_addr + layout->gc_middle_count);
		memory_read(NULL, &counts[1], sizeof(*counts), gc_addr + layout->gc_old_count);
	} else if (read_pointer(NULL, &stats_addr, gc_addr + layout->gc_stats_pointer)) {
		memory_read(NULL, counts, sizeof(*counts), stats_addr + layout->stats_sequence);
	}
	return (__u64)counts[1] << 32 | counts[0];
}

/* Each walk tells whether the thread is collecting, and in which collection. */
__noinline int watch_walk(struct thread_slot *thread, const struct walk *walk)
{
	if (!thread || !walk)
		return 0;
	struct thread_watch *watch = &thread->watch;
	__u64 now_ns = thread->clock.since_ns;
	__u64 margin_ns = min_u64(now_ns - watch->walked_ns, settings.period_ns) / 2;
	bool collects = walk->in_gc && !thread->gc.start_ns;
	__u64 collection_id = collects ? read_collection_id(walk) : 0;

	if (watch->gc_start_ns && (!collects || collection_id != watch->gc_collection_id)) {
		if (collection_is_confirmed(watch, watch->walked_ns, settings.limit_ns[EPISODE_GC],
					    settings.period_ns))
			watch_end_episode(thread, EPISODE_GC, watch->gc_start_ns,
					  watch->walked_ns + margin_ns);
		watch->gc_start_ns = 0;
	}
	if (collects && !watch->gc_start_ns) {
		watch->gc_first_seen_ns = now_ns;
		watch->gc_collection_id = collection_id;
		watch->gc_start_ns = now_ns - margin_ns;
	}
	watch->walked_ns = now_ns;
	return 0;
}

struct gil_state {
	__u64 holder_addr;
	__u64 switch_cnt;
	bool is_world_stopped;
};

static __always_inline void read_gil(const struct thread_slot *thread,
				     const struct py_runtime *runtime, struct gil_state *out)
{
	const struct py_layout *layout = &runtime->layout;
	__u64 gil_addr = thread->python.gil_addr ?: runtime->main_gil_addr;

	if (layout->interp_world_stopper != PY_ABSENT)
		read_pointer(NULL, &out->holder_addr,
			     thread->python.interp_addr + layout->interp_world_stopper);
	out->is_world_stopped = out->holder_addr;
	if (out->is_world_stopped)
		return;
	read_pointer(NULL, &out->holder_addr, gil_addr + layout->gil_holder);
	read_pointer(NULL, &out->switch_cnt, gil_addr + layout->gil_switch_cnt);
}

/*
 * To have had the GIL and lost it takes two switches. Where others have made as many, a thread
 * that had it would have run for longer, or woken a waiter as it let go.
 */
static __always_inline bool still_lacks_gil(const struct thread_slot *thread,
					    const struct gil_state *gil, __u64 resumed_ns)
{
	const struct thread_watch *watch = &thread->watch;

	if (!gil->holder_addr || gil->holder_addr == thread->python.state_addr)
		return false;
	if (gil->is_world_stopped)
		return thread_state_tag(gil->holder_addr) == watch->gil_holder_tag &&
		       thread->clock.since_ns - resumed_ns < GIL_RETRY_MAX_NS;
	return gil->switch_cnt - watch->gil_switch_cnt < 2 ||
	       (!watch->woke_gil_waiter && thread->clock.since_ns - resumed_ns < GIL_RETRY_MAX_NS);
}

/* At a switch-out or a sample. resumed_ns is when the thread last got its CPU. */
__noinline int watch_gil(struct thread_slot *thread, const struct process_slot *process,
			 __u64 resumed_ns, int waits_for_it)
{
	if (!thread || !process || (!waits_for_it && !thread->watch.gil_start_ns) ||
	    !(settings.limit_ns[EPISODE_STALL] | settings.limit_ns[EPISODE_GIL_WAIT]))
		return 0;
	struct thread_watch *watch = &thread->watch;
	struct gil_state gil = { 0 };

	read_gil(thread, &process->runtime, &gil);
	if (watch->gil_start_ns && !still_lacks_gil(thread, &gil, resumed_ns)) {
		watch_end_episode(thread, EPISODE_GIL_WAIT, watch->gil_start_ns, resumed_ns);
		watch->gil_start_ns = 0;
	}
	/* One that is made to yield waits too, until another has taken over. */
	if (gil.holder_addr == thread->python.state_addr)
		gil.holder_addr = 0;
	if (waits_for_it && gil.holder_addr && !watch->gil_start_ns)
		watch->gil_start_ns = thread->clock.since_ns;
	watch->gil_holder_tag = thread_state_tag(gil.holder_addr);
	watch->gil_switch_cnt = gil.switch_cnt;
	watch->woke_gil_waiter = false;
	return 0;
}

/* At a thread's last switch-out. */
__noinline int watch_death(struct thread_slot *thread, struct process_slot *process)
{
	if (!thread || !process)
		return 0;
	const struct task_struct *task = bpf_get_current_task_btf();

	watch_end_episode(thread, EPISODE_GIL_WAIT, thread->watch.gil_start_ns,
			  thread->watch.resumed_ns);
	process->exit_signal = task->exit_code & EXIT_SIGNAL_MASK;
	process->is_oom_victim = task->signal->oom_mm != NULL;
	return 0;
}

/* The last moment at which a dying thread has its memory. Interrupts are off, as the walk needs. */
SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int signal, void *info, struct k_sigaction *action)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());
	struct process_slot *process = thread ? process_of(thread) : NULL;
	struct cpu_scratch *cpu = this_cpu_scratch();

	if (!process || !cpu || BPF_CORE_READ(action, sa.sa_handler) != SIG_DFL)
		return 0;
	thread->thread_pointer = arch_thread_pointer(bpf_get_current_task_btf());
	cpu->now_ns = bpf_ktime_get_ns();
	walk_current_stack(thread, process, cpu, false);
	thread->watch.signal_stack_id = cpu->walk.stack.stack_id;
	thread->watch.signal = signal;
	return 0;
}
