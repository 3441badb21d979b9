/* The maps and globals of all BPF programs. The loader sets the sizes that are 1 here. */
#pragma once

#include "timekeeping_ports.h"
#include "walk/walk.h"

#define SLOT_HINT_CNT 1024

/* By the low bits of a task's id, the last slot found for one, plus 1. It saves most lookups. */
extern __u32 slot_hints[SLOT_HINT_CNT];

/* Keyed by the task's address, which unlike its id survives an exec by another thread. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} thread_indexes __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_slot);
} threads __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct process_slot);
} processes __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, __u32);
} free_threads __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, __u32);
} free_processes __weak SEC(".maps");

struct counter_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct counter_key);
	__type(value, struct counter);
};

struct counter_map even_counters __weak SEC(".maps");
struct counter_map odd_counters __weak SEC(".maps");

/* Stacks and functions that the recorder has. One that is evicted is just sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u8);
} sent_ids __weak SEC(".maps");

struct cpu_scratch {
	__u64 now_ns; /* for the walk */
	__u64 send_failed;
	__u64 met_new_function;
	__u64 heap_bit; /* 1 << the layout_index of the walk's heap */
	struct walk walk;
};

/* A host may have hundreds. The rest of 64 KiB is for what the kernel keeps for each in the maps.
 */
_Static_assert(sizeof(struct cpu_scratch) <= 62UL * 1024, "the scratch space of a CPU has grown");

/*
 * One per CPU; a per-CPU map can't hold a value this large. None of its users can be preempted, and
 * only those of resume.bpf.c can be interrupted.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_scratch);
} cpu_scratches __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 * 1024 * 1024);
} records __weak SEC(".maps");

/* Apart from the records, whose ring is readable whenever it holds any. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, MIN_PAGE_SZ);
} wakes __weak SEC(".maps");

static __always_inline struct thread_slot *thread_of(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *hint = &slot_hints[task->pid & (SLOT_HINT_CNT - 1)];
	__u32 hinted_index = *hint - 1;
	struct thread_slot *thread = bpf_map_lookup_elem(&threads, &hinted_index);

	if (thread && thread->task_addr == key)
		return thread;

	__u32 *index = bpf_map_lookup_elem(&thread_indexes, &key);

	if (!index)
		return NULL;
	*hint = *index + 1;
	return bpf_map_lookup_elem(&threads, index);
}

static __always_inline struct process_slot *process_of(const struct thread_slot *thread)
{
	__u32 index = thread->process_index;

	return bpf_map_lookup_elem(&processes, &index);
}

static __always_inline struct cpu_scratch *this_cpu_scratch(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpu_scratches, &cpu);
}

static __always_inline bool is_understood(const struct process_slot *process)
{
	return read_once(process->runtime.image_id) == process->image_id;
}

static __always_inline void prepare_walk(struct walk *walk, const struct thread_slot *thread,
					 const struct process_slot *process)
{
	walk_reset(walk);
	if (walk->runtime.image_id != process->image_id ||
	    walk->runtime.runtime_addr != process->runtime.runtime_addr)
		walk->runtime = process->runtime;
	walk->thread_pointer = thread->thread_pointer;
	walk->thread = thread->python;
}

/* Slots come zeroed, from the recorder's free list or from beyond the high-water mark. */
static __always_inline __u32 take_slot(void *free_list, __u64 *high_water)
{
	__u32 index;

	if (!bpf_map_pop_elem(free_list, &index))
		return index;
	if (read_once(*high_water) < settings.slot_capacity) {
		index = __sync_fetch_and_add(high_water, 1);
		if (index < settings.slot_capacity)
			return index;
	}
	return NO_SLOT;
}

static __always_inline void ring_recorder(__u32 *is_pending)
{
	__u32 nothing = 0;

	if (read_once(*is_pending))
		return;
	*is_pending = true;
	bpf_ringbuf_output(&wakes, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

/* Asks the recorder to look at the slots. In a long recording it may take 0.1 s. */
static __always_inline void wake_recorder(void)
{
	ring_recorder(&control.wake_pending);
}

static __always_inline void hurry_recorder(void)
{
	ring_recorder(&control.hurry_pending);
}

/*
 * Call once its state is in the slot. Its Python name can be read now, and it may not live long.
 * A main thread's name is known without that.
 */
static __always_inline void note_python_thread(struct thread_slot *thread,
					       const struct process_slot *process)
{
	if (thread->ran_python)
		return;
	order_accesses();
	thread->ran_python = true;
	if (!settings.is_patient || thread->tid != process->pid)
		wake_recorder();
}

/* Functions that one file defines for the others. They return 0. */
int walk_current_stack(struct thread_slot *thread, struct process_slot *process,
		       struct cpu_scratch *cpu, int is_outside_python);
int watch_current_task(int is_sample);
int recognise_interpreter(struct process_slot *process);
int seek_thread_state(struct thread_slot *thread, struct process_slot *process, struct walk *walk);
int observe_collector(struct thread_slot *thread, struct process_slot *process, struct walk *walk);
/* These are described where they are defined. */
__u64 link_current_stack(struct thread_slot *thread, const struct process_slot *process,
			 struct cpu_scratch *cpu);
int find_current_endpoint(struct process_slot *process, struct cpu_scratch *cpu);
int tag_current_request(struct thread_slot *thread, const struct process_slot *process);
__u64 send_labels(struct cpu_scratch *cpu, __u64 stack_id);
int find_current_peer(struct peer *out);
int note_gil_sample(const struct thread_slot *thread, struct process_slot *process,
		    const struct cpu_scratch *cpu);
__u64 find_holder(struct thread_slot *thread, const struct process_slot *process,
		  const struct cpu_scratch *cpu);
int note_lock_holder(struct thread_slot *waiter, __u64 futex_addr);
int send_text(struct walk *walk, __u64 addr, __u64 id);
int send_function(struct walk *walk, __u64 code_addr, __u64 function_id);
int walk_find_thread(struct walk *walk);
int walk_take_frame(struct walk *walk);

/*
 * Follows walk_current_stack(). A process with no framework pays only when it shows a new function,
 * which may be a framework's.
 */
static __always_inline void look_for_endpoint(struct process_slot *process, struct cpu_scratch *cpu)
{
	if ((process->serving || process->searches_left_cnt) && cpu->walk.stack.frame_cnt)
		find_current_endpoint(process, cpu);
}

static __always_inline void look_for_request(struct thread_slot *thread,
					     struct process_slot *process, struct cpu_scratch *cpu)
{
	if (settings.marks_requests)
		tag_current_request(thread, process);
	look_for_endpoint(process, cpu);
}

/* Returns the id to count under. */
static __always_inline __u64 label_stack(struct cpu_scratch *cpu, __u64 stack_id)
{
	return labels_are_empty(&cpu->walk.labels) ? stack_id : send_labels(cpu, stack_id);
}
