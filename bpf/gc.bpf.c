/* CPython's gc__start and gc__done probes: measure each collection of a followed thread. */
#include "flight.bpf.h"
#include "probe_argument.h"
#include "trace/streams.bpf.h"

#define CLOCK_READ_TRIES 4

/* A sample or a switch may move the clock under this program. */
static __always_inline __u64 read_cpu_ns(const struct thread_slot *thread, __u64 *out_now_ns)
{
	__u64 cpu_ns = 0;

	for (int try = 0; try < CLOCK_READ_TRIES; try++) {
		__u32 sequence = read_once(thread->sequence);

		*out_now_ns = bpf_ktime_get_ns();
		cpu_ns = thread_clock_run_ns(&thread->clock, *out_now_ns);
		order_accesses();
		if (sequence == read_once(thread->sequence))
			break;
	}
	return cpu_ns;
}

static __always_inline int start_collection(int generation)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());
	struct process_slot *process = thread ? process_of(thread) : NULL;
	__u64 trigger_addr = 0;
	__u64 now_ns;

	/* Probes may fire for a while after they have been given up. */
	if (!process || !read_once(process->gc_probed))
		return 0;
	if (!thread->python.state_addr || !read_top_frame(NULL, &process->runtime.layout,
							  thread->python.state_addr, &trigger_addr))
		trigger_addr = 0;
	thread->gc.trigger_frame_addr = trigger_addr;
	thread->gc.generation = min_u64((__u32)generation, GC_GENERATION_UNKNOWN);
	thread->gc.start_cpu_ns = read_cpu_ns(thread, &now_ns);
	order_on_this_cpu();
	write_once(thread->gc.start_ns, now_ns);
	return 0;
}

static __always_inline int finish_collection(void)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());

	if (!thread || !thread->gc.start_ns)
		return 0;

	__u64 now_ns;
	__u64 cpu_ns = excess_u64(read_cpu_ns(thread, &now_ns), thread->gc.start_cpu_ns);
	/* Closed before it is added: a reader in between sees too little, never the same time
	 * twice. */
	__u64 start_ns = __sync_lock_test_and_set(&thread->gc.start_ns, 0);

	if (!start_ns)
		return 0;

	__u64 pause_ns = now_ns - start_ns;
	struct counter_key key = {
		.thread_id = thread->id,
		.kind = TIME_GC_PAUSE,
		.gc_generation = thread->gc.generation % GC_GENERATION_SLOTS,
	};
	struct counter pause = { .event_cnt = 1,
				 .longest_ns = pause_ns,
				 .measured_ns = { pause_ns } };

	thread->gc.cpu_ns[key.gc_generation % GC_GENERATION_SLOTS] += cpu_ns;
	count_time(thread, &key, &pause, read_once(control.epoch));
	history_add_pause(thread, now_ns - pause_ns, now_ns);
	watch_end_episode(thread, EPISODE_GC, now_ns - pause_ns, now_ns);
	return 0;
}

SEC("uprobe")
int on_gc_start(struct pt_regs *regs)
{
	return start_collection(read_small_argument(regs));
}

SEC("uprobe")
int on_gc_done(struct pt_regs *regs)
{
	return finish_collection();
}

/* Where the call tree has a thread's time, a collection is a node of it. */
SEC("uprobe")
int on_traced_gc_start(struct pt_regs *regs)
{
	int generation = read_small_argument(regs);
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());

	if (!thread || !timed_stream_of(thread))
		return start_collection(generation);
	return probe_collection(thread,
				TRACE_GC + min_u64((__u32)generation, GC_GENERATION_UNKNOWN));
}

SEC("uprobe")
int on_traced_gc_done(struct pt_regs *regs)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());

	if (!thread || thread->gc.start_ns)
		return finish_collection();
	return probe_collection(thread, 0);
}
