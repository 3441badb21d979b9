/*
 * Watches the processes that are not followed. Those that may be Python are offered to the
 * recorder, and the CPU time of all is sampled by their command's name.
 */
#include "identity.bpf.h"
#include "send.bpf.h"

/* A program with a JIT changes its mappings all the time, so each offer delays the next. */
#define OFFER_DELAY_STEP_NS (20 * NS_PER_MS)
#define OFFER_DELAY_MAX_STEPS 32

struct offer_key {
	__u64 start_time_ns;
	__u64 pid;
};

struct offer {
	__u64 stamp; /* of what the process was then */
	__u64 next_ns;
	__u32 count;
	__u32 sample_cnt;
};

/* One that is evicted is just offered again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct offer_key);
	__type(value, struct offer);
} offers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct program_key);
	__type(value, struct program_samples);
} programs SEC(".maps");

enum sighting {
	SEEN_AT_EXEC,
	SEEN_IN_SAMPLE,
	SEEN_IN_SCAN,
};

/* Returns false if it should be offered again. */
static __always_inline bool send_candidate(const struct task_struct *task, enum sighting sighting,
					   bool is_busy, __u64 now_ns)
{
	struct candidate_record record = { .type = RECORD_CANDIDATE,
					   .pid = visible_id(task->group_leader),
					   .cgroups_id = cgroups_id_of(task),
					   .executable_id = executable_id_of(task),
					   .is_busy = is_busy,
					   .seen_ns = now_ns };
	const struct known_executable *known = known_executable(record.executable_id);
	enum membership membership = membership_of(record.cgroups_id);

	if (membership == MEMBERSHIP_OUTSIDE)
		return true;
	/* It may still load libpython later, which a sample or a scan will see. */
	if (sighting == SEEN_AT_EXEC && known && !is_known_python(known) &&
	    membership == MEMBERSHIP_INSIDE)
		return false;
	record.needs_learning = sighting == SEEN_AT_EXEC && needs_learning(known, membership);
	if (!send_record(&record, sizeof(record)))
		return false;
	if (record.needs_learning)
		hurry_recorder();
	else if (sighting != SEEN_IN_SCAN)
		wake_recorder();
	return true;
}

static __always_inline void offer_process(const struct task_struct *task, enum sighting sighting)
{
	const struct task_struct *leader = task->group_leader;
	__u64 code_pages = task->mm->exec_vm;

	if (!code_pages || task->flags & (PF_KTHREAD | PF_EXITING))
		return;

	struct offer_key key = { leader->start_time, task->tgid };
	struct offer *last = bpf_map_lookup_elem(&offers, &key);
	struct offer offer = { hash_pair(cgroups_stamp_of(task) + task->self_exec_id, code_pages),
			       bpf_ktime_get_ns(), 1 };

	if (last) {
		bool becomes_busy = sighting == SEEN_IN_SAMPLE &&
				    last->sample_cnt < BUSY_SAMPLE_CNT &&
				    ++last->sample_cnt == BUSY_SAMPLE_CNT;

		if (!becomes_busy && (last->stamp == offer.stamp ||
				      (offer.next_ns < last->next_ns && sighting != SEEN_AT_EXEC)))
			return;
		offer.count = min_u64(last->count + 1, OFFER_DELAY_MAX_STEPS);
		offer.sample_cnt = last->sample_cnt;
	}
	if (!send_candidate(task, sighting, offer.sample_cnt >= BUSY_SAMPLE_CNT, offer.next_ns))
		return;
	offer.next_ns += (offer.count - 1ULL) * (offer.count - 1) * OFFER_DELAY_STEP_NS;
	bpf_map_update_elem(&offers, &key, &offer, BPF_ANY);
}

static __always_inline void sample_program(const struct task_struct *task)
{
	struct program_key key = { .cgroups_id = cgroups_id_of(task),
				   .epoch_parity = read_once(control.epoch) % 2 };
	struct program_samples none = { 0 };

	if (!settings.takes_all) {
		/* Midway it has the new program's file, and still the old one's name. */
		if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
			return;
		if (membership_of(key.cgroups_id) == MEMBERSHIP_OUTSIDE)
			return;
		key.executable_id = executable_id_of(task);
	}
	bpf_probe_read_kernel_str(key.comm, COMM_SZ, task->group_leader->comm);

	struct program_samples *samples = bpf_map_lookup_elem(&programs, &key);

	if (!samples) {
		bpf_map_update_elem(&programs, &key, &none, BPF_NOEXIST);
		samples = bpf_map_lookup_elem(&programs, &key);
	}
	if (!samples) {
		__sync_fetch_and_add(&control.unnamed_sample_cnt, 1);
		return;
	}
	__sync_fetch_and_add(&samples->count, 1);
	samples->pid = visible_id(task->group_leader);
}

/* For a thread that is not followed. */
__noinline int watch_current_task(int is_sample)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	if (!is_watched(task))
		return 0;
	offer_process(task, is_sample ? SEEN_IN_SAMPLE : SEEN_AT_EXEC);
	if (is_sample)
		sample_program(task);
	return 0;
}

/* The recorder runs this over its whole PID namespace, for what no exec or sample has shown. */
SEC("iter/task")
int scan(struct bpf_iter__task *context)
{
	const struct task_struct *own_task = bpf_get_current_task_btf();
	struct task_struct *task = context->task;

	if (!control.pid_namespace_addr) {
		control.pid_level = own_task->thread_pid->level;

		const struct upid *number = visible_number(own_task);

		order_accesses();
		control.pid_namespace_addr = (__u64)BPF_CORE_READ(number, ns);
	}
	/* Another thread stands in for a first one that has exited. */
	if (!task || (task != task->group_leader && task->group_leader->mm))
		return 0;

	const struct thread_slot *thread = thread_of(task);
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (!process) {
		offer_process(task, SEEN_IN_SCAN);
	} else if (process->cgroups_stamp != cgroups_stamp_of(task) &&
		   !(task->flags & PF_EXITING)) {
		note_cgroups(task, process);
		hurry_recorder();
	}
	return 0;
}
