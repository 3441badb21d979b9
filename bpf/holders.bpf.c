/*
 * Finds who had the lock or the GIL that a thread waited for.
 *
 * A lock's holder is the thread that ends the wait, and its stack is walked as it wakes the waiter.
 * In a queue of waiters, though, that thread may have had the lock only for the last moment. It
 * then passes on the holder that it waited for itself, if that one had more of the wait.
 *
 * The GIL is mostly let go at some call that did none of the work. So a wait for the GIL takes the
 * latest CPU sample of a thread that had it, which needs no walk.
 */
#include "task.bpf.h"

/* Between a wake-up and the end of a wait, on a CPU that is free. */
#define USUAL_WAKE_UP_NS (20 * NS_PER_US)

/* A thread's turn with a lock. */
struct lock_turn {
	__u64 stack_id;
	__u64 from_ns; /* 0 if it didn't wait for it */
	__u64 until_ns;
};

/* How a thread came to have a lock. */
struct lock_handover {
	__u64 woken_ns;
	struct lock_turn longest_turn; /* of those that it waited through */
};

/* By thread and lock, since a thread may wait for other locks before it lets this one go. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct lock_handover);
} lock_handovers SEC(".maps");

/* Follows a CPU sample's walk. */
__noinline int note_gil_sample(const struct thread_slot *thread, struct process_slot *process,
			       const struct cpu_scratch *cpu)
{
	if (!thread || !process || !cpu || !cpu->walk.stack.frame_cnt)
		return 0;
	const struct walk *walk = &cpu->walk;
	/* With no GIL, such a wait is for a collection that has stopped the world. */
	bool has_gil = walk->runtime.layout.interp_world_stopper == PY_ABSENT ? !lacks_gil(walk)
									      : walk->in_gc;

	if (has_gil)
		process->gil_sample =
			(struct gil_sample){ walk->stack.stack_id, thread->id, cpu->now_ns };
	return 0;
}

/*
 * A thread waits for the GIL 5 ms at a time, and each new holder takes a counter. So while it stays
 * at one stack it keeps its holder, for a period times the number of threads.
 */
static __always_inline __u64 find_gil_holder(struct thread_slot *thread,
					     const struct process_slot *process,
					     const struct cpu_scratch *cpu)
{
	struct thread_holders *holders = &thread->holders;
	const struct gil_sample *sample = &process->gil_sample;
	__u64 stack_id = cpu->walk.stack.stack_id;

	if (sample->thread_id == thread->id ||
	    sample->at_ns < min_u64(thread->clock.left_ns, cpu->now_ns - settings.period_ns))
		return 0;
	if (holders->gil_own_stack_id != stack_id ||
	    cpu->now_ns - holders->gil_chosen_ns > process->live_thread_cnt * settings.period_ns) {
		holders->gil_own_stack_id = stack_id;
		holders->gil_stack_id = sample->stack_id;
		holders->gil_chosen_ns = cpu->now_ns;
	}
	return holders->gil_stack_id;
}

/* Follows the walk at a wait's end. Returns the holder's stack id, or 0. */
__noinline __u64 find_holder(struct thread_slot *thread, const struct process_slot *process,
			     const struct cpu_scratch *cpu)
{
	if (!thread || !process || !cpu)
		return 0;
	if (thread->clock.wait_kind == TIME_GIL)
		return find_gil_holder(thread, process, cpu);
	return thread->holders.lock_left_ns == thread->clock.left_ns ? thread->holders.lock_stack_id
								     : 0;
}

/* The draw comes when the wait ends, but its random number is known, and nearly its length. */
static __always_inline bool may_be_drawn(const struct thread_slot *waiter, __u64 now_ns)
{
	__u64 random_state = waiter->random_state;

	return waiter->epoch != read_once(control.epoch) ||
	       wait_draw_weight_ns(2 * excess_u64(now_ns, waiter->clock.left_ns) + USUAL_WAKE_UP_NS,
				   wait_threshold_ns(waiter->walks_paid_until_ns,
						     waiter->clock.left_ns, settings.period_ns),
				   wait_next_random(&random_state));
}

/*
 * From 3.13 a waiter's futex is on its own stack, just after the lock's address. Before, it is the
 * lock, and comes after the size of its block of memory.
 */
static __always_inline __u64 identify_lock(__u64 futex_addr)
{
	__u64 addr;

	return read_pointer(NULL, &addr, futex_addr - sizeof(addr)) && addr >= MIN_PAGE_SZ
		       ? addr
		       : futex_addr;
}

/* For a thread that waits for a lock, and is being woken by the current one. */
__noinline int note_lock_holder(struct thread_slot *waiter, __u64 futex_addr)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct blocking_call call;

	/* In a timeout's interrupt, the current thread is a bystander. */
	arch_blocking_call(task, &call);
	if (!waiter || !arch_call_wakes_futex(&call) || call.args[0] != futex_addr)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	struct thread_slot *thread = may_be_drawn(waiter, now_ns) ? thread_of(task) : NULL;
	struct process_slot *process = thread ? process_of(thread) : NULL;
	struct cpu_scratch *cpu = process ? this_cpu_scratch() : NULL;

	if (!cpu || !thread->clock.resumed_ns)
		return 0;

	__u64 left_ns = waiter->clock.left_ns, lock_id = identify_lock(futex_addr);
	__u64 key = hash_pair(thread->id, lock_id);
	const struct lock_handover *own = bpf_map_lookup_elem(&lock_handovers, &key);
	struct lock_handover next = { now_ns, { 0, own ? own->woken_ns : 0, now_ns } };

	if (own &&
	    excess_u64(own->longest_turn.until_ns, max_u64(own->longest_turn.from_ns, left_ns)) >
		    now_ns - own->woken_ns) {
		next.longest_turn = own->longest_turn;
	} else {
		cpu->now_ns = now_ns;
		thread->thread_pointer = arch_thread_pointer(task);
		walk_current_stack(thread, process, cpu, false);
		if (cpu->walk.stack.frame_cnt)
			next.longest_turn.stack_id = cpu->walk.stack.stack_id;
	}
	waiter->holders.lock_left_ns = left_ns;
	waiter->holders.lock_stack_id = next.longest_turn.stack_id;
	key = hash_pair(waiter->id, lock_id);
	bpf_map_update_elem(&lock_handovers, &key, &next, BPF_ANY);
	return 0;
}
