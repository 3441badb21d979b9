#include "kernel/restrictions.h"

#include "util/alloc.h"
#include "util/file.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OLDEST_RELEASE "6.1"
/* Of the iterator over one process's threads, the newest thing that pitviper needs. */
#define OLDEST_RELEASES_TYPE "bpf_iter_task_type"

bool kernel_is_too_old(const char *release)
{
	if (strverscmp(release, OLDEST_RELEASE) >= 0)
		return false;

	struct btf *types = btf__load_vmlinux_btf();
	bool has_backports =
		types && btf__find_by_name_kind(types, OLDEST_RELEASES_TYPE, BTF_KIND_ENUM) > 0;

	btf__free(types);
	return !has_backports;
}

static bool can_load_call_of(enum bpf_func_id helper)
{
	/* With these arguments, either helper reads nothing into the stack. */
	const struct bpf_insn program[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = (__s32)helper },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", program, ARRAY_LEN(program),
			       NULL);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

/* By trying, since a container has no /sys/kernel/security/lockdown. */
bool kernel_hides_its_memory(void)
{
	return can_load_call_of(BPF_FUNC_probe_read_user) &&
	       !can_load_call_of(BPF_FUNC_probe_read_kernel);
}

bool bpf_jit_is_off(void)
{
	char *setting = file_read_start("/proc/sys/net/core/bpf_jit_enable", 16, NULL);
	bool is_off = setting && *setting == '0';

	free(setting);
	return is_off;
}

/* The kernel itself answers a call that makes no sense with EINVAL, whoever makes it. */
static bool was_filtered(long result)
{
	return result < 0 && errno != EINVAL && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;
}

bool seccomp_refuses_bpf(void)
{
	return was_filtered(syscall(SYS_bpf, -1, NULL, 0));
}

bool seccomp_refuses_perf_events(void)
{
	return was_filtered(syscall(SYS_perf_event_open, NULL, 0, 0, -1, ~0UL));
}
