/* Reads what /proc doesn't show of a thread: its seccomp filters, and its registers. */
#include "inspect/inspection.h"

#include <bpf/bpf_core_read.h>

#define SECCOMP_MODE_STRICT 1
/* The kernel counts four steps more for each filter, against the same limit. */
#define FILTERS_MAX 8192

extern __u32 LINUX_KERNEL_VERSION __kconfig;

struct filter_dump filters;
struct thread_inspection inspected;

char LICENSE[] SEC("license") = "GPL";

static long copy_filter(__u32 step, void *context)
{
	const struct seccomp_filter *filter = *(const struct seccomp_filter **)context;

	if (!filter)
		return REPEAT_STOP;

	const struct sock_fprog_kern *program = BPF_CORE_READ(filter, prog, orig_prog);
	__u64 step_cnt = bounded(BPF_CORE_READ(program, len), FILTER_MAX_STEPS);
	__u64 at = bounded(filters.word_cnt, FILTER_DUMP_WORDS);

	if (!step_cnt || at == FILTER_DUMP_WORDS ||
	    bpf_probe_read_kernel(&filters.words[at + 1], step_cnt * sizeof(__u64),
				  BPF_CORE_READ(program, filter))) {
		filters.is_incomplete = true;
		return REPEAT_STOP;
	}
	filters.words[at] = step_cnt;
	filters.word_cnt = at + 1 + step_cnt;
	*(const struct seccomp_filter **)context = BPF_CORE_READ(filter, prev);
	return REPEAT_CONTINUE;
}

SEC("iter/task")
int dump_filters(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (!task || task->flags & PF_EXITING)
		return 0;
	filters.lacks_ticks |= arch_lacks_ticks(task, LINUX_KERNEL_VERSION);
	if (!bpf_core_field_exists(task->seccomp.filter))
		return 0;

	const struct seccomp_filter *filter = BPF_CORE_READ(task, seccomp.filter);

	filters.is_strict |= task->seccomp.mode == SECCOMP_MODE_STRICT;
	/* Threads nearly always share theirs. */
	if ((__u64)filter == filters.last_filter_addr)
		return 0;
	filters.last_filter_addr = (__u64)filter;
	repeat(FILTERS_MAX, copy_filter, &filter);
	return 0;
}

SEC("iter/task")
int inspect_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	inspected.is_asleep = task->__state & TASK_INTERRUPTIBLE;
	arch_blocking_call(task, &inspected.call);
	arch_user_registers(task, &inspected.registers);
	return 0;
}
