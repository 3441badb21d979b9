/*
 * Notes each signal as the kernel generates it for pitviper or for its launched command. It is a
 * BPF object of its own, because the command may run on long after the recording is unloaded.
 */
#include "vmlinux.h"

#include "signals/records.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PID_NAMESPACE_MAX_DEPTH 32
/* The kernel passes these in place of a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)

struct ns_common {
	unsigned int inum;
} __attribute__((preserve_access_index));

struct pid_namespace {
	struct ns_common ns;
} __attribute__((preserve_access_index));

/* The start of every siginfo. */
struct siginfo_head {
	int number;
	int error;
	int code;
};

char LICENSE[] SEC("license") = "GPL";

const volatile __u32 namespace_inode;
const volatile __s32 pitviper_pid;
const volatile __s32 command_pid;
const volatile __u64 watched_mask; /* bit N - 1 is signal N */

struct signal_sending latest_to_command[SIGNAL_NUMBER_MAX];

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} signal_records SEC(".maps");

/* The id of the task's process in pitviper's PID namespace. */
static __always_inline __s32 visible_pid(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	const void *numbers = (const void *)pid + bpf_core_field_offset(struct pid, numbers);
	__u32 own_level = BPF_CORE_READ(pid, level);

	for (__u64 level = 0; level <= PID_NAMESPACE_MAX_DEPTH && level <= own_level; level++) {
		const struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode)
			return BPF_CORE_READ(number, nr);
	}
	return SENDER_IS_IN_OUTER_NAMESPACE;
}

static __always_inline bool is_sent_by_a_process(const void *info)
{
	struct siginfo_head head;

	if ((__u64)info <= SEND_SIG_PRIV)
		return (__u64)info == SEND_SIG_NOINFO;
	return !bpf_probe_read_kernel(&head, sizeof(head), info) &&
	       (head.code == SI_USER || head.code == SI_QUEUE || head.code == SI_TKILL);
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal_sent, int number, const void *info, const struct task_struct *receiver)
{
	__u64 index = (__u64)number - 1;

	if (index >= SIGNAL_NUMBER_MAX || !(watched_mask >> index & 1))
		return 0;

	__s32 receiver_pid = visible_pid(receiver);

	if (receiver_pid != pitviper_pid && receiver_pid != command_pid)
		return 0;

	struct signal_sending sending = { bpf_ktime_get_ns(), SENDER_IS_KERNEL, number };

	if (is_sent_by_a_process(info))
		sending.sender_pid = visible_pid((const void *)bpf_get_current_task());
	/* That is a signal which pitviper passes on, or the SIGPIPE of one of its own writes. */
	if (sending.sender_pid == pitviper_pid)
		return 0;
	if (receiver_pid == command_pid) {
		latest_to_command[index] = sending;
		return 0;
	}

	struct signal_record record = { sending, latest_to_command[index] };

	bpf_ringbuf_output(&signal_records, &record, sizeof(record), 0);
	return 0;
}
