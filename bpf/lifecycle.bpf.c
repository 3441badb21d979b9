/*
 * Starts following threads: those of a running process, whatever followed threads start, and a
 * known Python as it is executed.
 */
#include "identity.bpf.h"
#include "trace/streams.bpf.h"

#include <bpf/bpf_tracing.h>

/* Threads that found no slot, and their processes, since what those start is lost too. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u8);
} left_out SEC(".maps");

static __always_inline __u64 left_out_process_key(const struct task_struct *task)
{
	return hash_pair(BPF_CORE_READ(task, group_leader, start_time), -(__u64)task->tgid);
}

/* A thread is counted once, however often it is met. */
static __always_inline void leave_out(const struct task_struct *task)
{
	__u64 process_key = left_out_process_key(task);
	__u64 thread_key = hash_pair(task->start_time, task->pid);
	__u8 is_left_out = true;

	if (!bpf_map_update_elem(&left_out, &thread_key, &is_left_out, BPF_NOEXIST))
		__sync_fetch_and_add(&control.lost[LOSS_THREADS_FULL], 1);
	bpf_map_update_elem(&left_out, &process_key, &is_left_out, BPF_ANY);
}

static __always_inline __u32 take_slot_for(const struct task_struct *task, void *free_list,
					   __u64 *high_water)
{
	__u32 index = take_slot(free_list, high_water);

	if (index == NO_SLOT)
		leave_out(task);
	return index;
}

static __always_inline int count_if_left_out(const struct task_struct *parent_task,
					     const struct task_struct *task)
{
	if (read_once(control.lost[LOSS_THREADS_FULL]) &&
	    bpf_map_lookup_elem(&left_out, &(__u64){ left_out_process_key(parent_task) }))
		leave_out(task);
	return 0;
}

static __always_inline __u64 new_id(void)
{
	return __sync_fetch_and_add(&control.last_id, 1) + 1;
}

static __always_inline struct process_slot *new_process(const struct task_struct *task,
							__u32 *out_index)
{
	*out_index = take_slot_for(task, &free_processes, &control.process_high_water);

	struct process_slot *process = bpf_map_lookup_elem(&processes, out_index);

	if (!process)
		return NULL;
	process->pid = visible_id(BPF_CORE_READ(task, group_leader));
	process->image_id = new_id();
	process->start_time_ns = BPF_CORE_READ(task, group_leader, start_time);
	process->earlier_peak_pages = BPF_CORE_READ(task, signal, maxrss);
	if (settings.discovers)
		note_cgroups(task, process);
	bpf_probe_read_kernel_str(process->comm, COMM_SZ, BPF_CORE_READ(task, group_leader)->comm);
	return process;
}

/* The recorder takes a process with no threads to have ended, so this comes after its first. */
static __always_inline void publish_process(struct process_slot *process, __u64 id)
{
	order_on_this_cpu();
	write_once(process->id, id);
}

static __always_inline void start_clock(struct thread_slot *thread, const struct task_struct *task)
{
	struct sched_counters counters;

	read_sched_counters(task, false, &counters);
	timekeeping_start(thread, &counters);
}

static __always_inline struct thread_slot *new_thread(const struct task_struct *task,
						      struct process_slot *process,
						      __u32 process_index, __u64 process_id)
{
	__u32 index = take_slot_for(task, &free_threads, &control.thread_high_water);
	struct thread_slot *thread = bpf_map_lookup_elem(&threads, &index);
	__u64 key = (__u64)task;

	if (!thread)
		return NULL;
	thread->tid = visible_id(task);
	thread->process_id = process_id;
	thread->process_index = process_index;
	thread->thread_pointer = arch_thread_pointer(task);
	thread->start_time_ns = task->start_time;
	bpf_probe_read_kernel_str(thread->comm, COMM_SZ, task->comm);
	if (!process->awaits_exec)
		start_clock(thread, task);
	order_on_this_cpu();
	write_once(thread->id, new_id());

	__sync_fetch_and_add(&process->live_thread_cnt, 1);
	if (!bpf_map_update_elem(&thread_indexes, &key, &index, BPF_NOEXIST)) {
		thread->task_addr = key;
		return thread;
	}
	/* Its parent's fork and an adoption met. It ends with no time, and the recorder frees it.
	 */
	__sync_fetch_and_add(&process->live_thread_cnt, -1);
	__sync_fetch_and_add(&control.ended_thread_cnt, 1);
	thread->clock.ended = true;
	return NULL;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent_task, struct task_struct *task)
{
	struct thread_slot *parent_thread = thread_of(parent_task);
	struct process_slot *parent = parent_thread ? process_of(parent_thread) : NULL;

	if (!parent)
		return count_if_left_out(parent_task, task);

	struct process_slot *process = parent;
	__u32 process_index = parent_thread->process_index;
	__u64 process_id = parent_thread->process_id;
	bool forked = task->tgid != parent_task->tgid;

	if (forked) {
		process = new_process(task, &process_index);
		if (!process)
			return 0;
		process_id = process->image_id;
		process->parent_id = parent_thread->process_id;
		process->parent_image_id = parent->image_id;
		process->executable_id = parent->executable_id;
		process->header_digest = parent->header_digest;
		process->runs_known_python = parent->runs_known_python;
		process->python_verdict = parent->python_verdict;
		process->seen_code_pages = parent->seen_code_pages;
		process->serving = parent->serving;
		if (parent->marks.image_id == parent->image_id) {
			process->marks = parent->marks;
			process->marks.image_id = process->image_id;
		}
		if (parent->sampled_image_id == parent->image_id)
			process->sampled_image_id = process->image_id;
		process->code = parent->code;
		process->code.known_load_cnt = 0;
		if (parent->live_thread_cnt > 1)
			process->collector.state_addr = COLLECTOR_LEFT_BEHIND;
		/* The same addresses, but a new image: from here the two allocate on their own. */
		if (is_understood(parent)) {
			process->runtime = parent->runtime;
			process->runtime.image_id = process->image_id;
		}
	}

	struct thread_slot *thread = new_thread(task, process, process_index, process_id);

	if (thread) {
		thread->clock.wait_kind = TIME_RUNQUEUE;
		thread->python.lists[0] = process->searched_list;
		thread->is_new = !forked;
		/* Or a thread for each request would have all its waits walked. */
		thread->walks_paid_until_ns = parent_thread->walks_paid_until_ns;
	}
	if (forked) {
		publish_process(process, process_id);
		if (!settings.is_patient)
			wake_recorder();
	}
	return 0;
}

/* It comes before the image's id is in the slot, by which the recorder then looks for it. */
static __always_inline void note_program(const struct task_struct *task,
					 struct process_slot *process, __u64 image_id)
{
	write_once(process->executable_image_id, image_id);
	order_accesses();
	process->executable_id = executable_id_of(task);
	note_cgroups(task, process);
	process->header_digest = 0;
	process->exec_ns = bpf_ktime_get_ns();
	process->runs_known_python = is_known_python(known_executable(process->executable_id));
	if (process->runs_known_python)
		describe_exec(image_id);
	order_accesses();
}

static __always_inline void announce_program(const struct process_slot *process)
{
	if (needs_learning(known_executable(process->executable_id),
			   membership_of(process->cgroups_id)))
		hurry_recorder();
	else if (!process->runs_known_python || !settings.is_patient)
		wake_recorder();
}

static __always_inline void start_clock_on_cpu(struct thread_slot *thread,
					       const struct task_struct *task)
{
	begin_clock_update(thread);
	start_clock(thread, task);
	thread->clock.resumed_ns = thread->clock.since_ns;
	thread->clock.wait_kind = TIME_RUNQUEUE;
	thread->clock.switch_cnt = thread->clock.weight_ns = 0;
	end_clock_update(thread);
}

/* Returns whether it is followed now. */
static __always_inline bool adopt_known_python(const struct task_struct *task)
{
	__u32 index;

	if (!is_watched(task) || !is_known_python(known_executable(executable_id_of(task))) ||
	    (!settings.takes_all && membership_of(cgroups_id_of(task)) != MEMBERSHIP_INSIDE))
		return false;

	struct process_slot *process = new_process(task, &index);

	if (!process)
		return false;
	note_program(task, process, process->image_id);
	process->code.main_stack_addr = BPF_CORE_READ(task, mm, start_stack);

	struct thread_slot *thread = new_thread(task, process, index, process->image_id);

	if (thread)
		start_clock_on_cpu(thread, task);
	publish_process(process, process->image_id);
	announce_program(process);
	return thread;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct thread_slot *thread = thread_of(task);
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (!process)
		return !settings.discovers || adopt_known_python(task) ? 0
								       : watch_current_task(false);

	__u64 image_id = new_id();

	end_stream(thread, process);
	__builtin_memset(&process->trace, 0, sizeof(process->trace));
	thread->predating_frame_cnt = 0;
	thread->wants_signal = SIGNAL_UNWANTED;
	note_program(task, process, image_id);
	process->image_id = image_id;
	process->python_verdict = VERDICT_OPEN;
	process->earlier_peak_pages = BPF_CORE_READ(task, signal, maxrss);
	process->exit_peak_pages = 0;
	process->seen_code_pages = 0;
	process->serving = SERVES_NOTHING;
	process->gil_sample.at_ns = 0;
	__builtin_memset(&process->code, 0, sizeof(process->code));
	process->code.main_stack_addr = BPF_CORE_READ(task, mm, start_stack);
	process->collector.state_addr = 0;
	process->searched_list.settled_serial = 0;
	bpf_probe_read_kernel_str(process->comm, COMM_SZ, task->comm);
	bpf_probe_read_kernel_str(thread->comm, COMM_SZ, task->comm);
	thread->tid = process->pid;
	thread->ran_python = false;
	thread->gc.start_ns = 0;
	__builtin_memset(&thread->python, 0, sizeof(thread->python));
	__builtin_memset(&thread->watch, 0, sizeof(thread->watch));
	if (process->awaits_exec) {
		process->awaits_exec = false;
		start_clock_on_cpu(thread, task);
	}
	announce_program(process);
	return 0;
}

static __always_inline struct process_slot *process_to_adopt(const struct task_struct *task)
{
	struct process_slot *process =
		bpf_map_lookup_elem(&processes, &control.adopt_process_index);
	__u32 index;

	if (process)
		return process;
	process = new_process(task, &index);
	if (!process)
		return NULL;
	control.adopt_process_index = index;
	process->awaits_exec = control.adopt_awaits_exec;
	process->executable_id = executable_id_of(task);
	process->code.main_stack_addr = BPF_CORE_READ(task, mm, start_stack);
	if (control.adopt_runtime.runtime_addr) {
		process->runtime = control.adopt_runtime;
		process->runtime.image_id = process->image_id;
	}
	/* The recorder is the one running this, so it can't look before the first thread is in. */
	publish_process(process, process->image_id);
	return process;
}

/* The recorder runs this over the threads of one process. */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->flags & PF_EXITING)
		return 0;
	control.pid_level = bpf_get_current_task_btf()->thread_pid->level;
	control.lacks_run_delay = !bpf_core_field_exists(task->sched_info.run_delay);

	struct thread_slot *thread = thread_of(task);

	if (thread) {
		control.adopt_process_index = thread->process_index;
		return 0;
	}

	struct process_slot *process = process_to_adopt(task);

	thread = process ? new_thread(task, process, control.adopt_process_index, process->id)
			 : NULL;
	if (!thread) {
		control.adopt_found_no_room |= !thread_of(task);
		return 0;
	}
	control.adopted_cnt++;
	if (!thread->clock.switch_cnt)
		arch_user_registers(task, &thread->registers);
	thread->watch.adopted_ns = thread->clock.left_ns;
	__sync_val_compare_and_swap(&thread->watch.polled_ns, 0, thread->watch.adopted_ns);
	/*
	 * Its state is read only now that its switches are seen, and counts only if none came
	 * first. Any other order could leave a thread that blocks for good marked as running.
	 */
	__u32 task_state = read_once(task->__state);
	__u64 kind = task_state == TASK_RUNNING ? TIME_CPU
						: blocked_kind(task, task_state, thread, process);

	if (kind == TIME_EPOLL)
		thread->watch.selector_sp = arch_user_stack_pointer(task);
	__sync_val_compare_and_swap(&thread->clock.wait_kind, TIME_NONE, kind);
	if (read_once(task->flags) & PF_EXITING && retire_thread(task, thread, process))
		control.adopt_met_exit = true;
	return 0;
}
