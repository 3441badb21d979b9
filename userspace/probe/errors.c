/* Says why the kernel refused, and what to do about it. */
#include "probe/internal.h"

#include "util/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static int print_library_log(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, args);
}

void probe_route_library_log(void)
{
	libbpf_set_print(getenv("PITVIPER_DEBUG") ? print_library_log : NULL);
}

bool probe_check_btf(struct failure *failure)
{
	char magic[2];
	FILE *btf = fopen(BTF_PATH, "re");
	bool present = btf && fread(magic, sizeof(magic), 1, btf);

	if (btf)
		fclose(btf);
	return present ||
	       fail(failure,
		    "this kernel offers no BTF type information at " BTF_PATH
		    ". Mount /sys if this is a container; otherwise boot a kernel built with "
		    "CONFIG_DEBUG_INFO_BTF=y, as those of the main distributions are.");
}

bool probe_explain_load_error(int error, struct failure *failure)
{
	struct utsname system = { 0 };

	if (error == EPERM && geteuid())
		return fail(failure,
			    "not allowed to load BPF programs. Run pitviper with sudo, or give it "
			    "CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
	if (error == EPERM)
		return fail(failure, "not allowed to load BPF programs, even as root. In a "
				     "container, add CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE, and "
				     "allow the bpf system call in its seccomp profile.");
	if (error == ENOMEM || error == E2BIG)
		return fail(failure,
			    "the kernel has no memory for the BPF maps. Lower --max-stacks and "
			    "--max-threads, or raise this cgroup's memory limit.");
	uname(&system);
	return fail(failure,
		    "Linux %s refused the BPF programs: %s. pitviper needs 6.1 or newer, with BPF "
		    "tracing. 'pitviper doctor' shows what is missing, and PITVIPER_DEBUG=1 the "
		    "kernel's own words.",
		    system.release, strerror(error));
}

bool probe_explain_perf_error(int error, struct failure *failure)
{
	if (error != EACCES && error != EPERM)
		return fail(failure,
			    "can't open the cpu-clock perf event: %s. The kernel needs "
			    "CONFIG_PERF_EVENTS, and a container must allow perf_event_open.",
			    strerror(error));

	char *level = file_read_start("/proc/sys/kernel/perf_event_paranoid", 16, NULL);

	failure_set(
		failure,
		"not allowed to open perf events (kernel.perf_event_paranoid is %ld). Run pitviper "
		"with sudo, or give it CAP_PERFMON; above 2, as on Debian, it needs CAP_SYS_ADMIN.",
		level ? strtol(level, NULL, 10) : -1);
	free(level);
	return false;
}

bool probe_explain_uprobe_error(int error, struct failure *failure)
{
	if (error == EACCES || error == EPERM)
		return fail(failure, "not allowed to attach to USDT probes. Run pitviper with "
				     "sudo, or give it CAP_SYS_ADMIN.");
	return fail(failure,
		    "can't attach to USDT probes: %s. The kernel needs CONFIG_UPROBE_EVENTS.",
		    strerror(error));
}
