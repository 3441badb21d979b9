/* Says why the kernel refused, and what to do about it. */
#include "kernel/internal.h"

#include "kernel/restrictions.h"
#include "target/proc.h"
#include "util/descriptors.h"
#include "util/file.h"
#include "util/own_limits.h"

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

/* First, since on such a kernel no other advice would help. */
static bool check_kernel_age(struct failure *failure)
{
	struct utsname system = { 0 };

	uname(&system);
	return !kernel_is_too_old(system.release) ||
	       fail(failure,
		    "Linux %s is too old: pitviper's BPF programs need 6.1 or newer. Boot a newer "
		    "kernel; in a container, that is the host's. 'pitviper dump' works without "
		    "them.",
		    system.release);
}

static bool explain_filtered_call(const char *name, struct failure *failure)
{
	return fail(failure,
		    "a seccomp filter refuses the %s system call, as a container's default profile "
		    "does. Give the container CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE, with a "
		    "profile that allows bpf and perf_event_open; under systemd, add both to "
		    "SystemCallFilter. Or run pitviper on the host.",
		    name);
}

static bool explain_user_namespace(const char *action, struct failure *failure)
{
	return fail(failure,
		    "not allowed to %s from a user namespace, such as a rootless container's, "
		    "whose capabilities don't count for that. Run pitviper on the host with sudo: "
		    "it can read processes in containers from there.",
		    action);
}

bool probe_check_btf(struct failure *failure)
{
	char magic[2];
	FILE *btf = fopen(BTF_PATH, "re");
	bool present = btf && fread(magic, sizeof(magic), 1, btf);

	if (btf)
		fclose(btf);
	if (present)
		return true;
	return check_kernel_age(failure) &&
	       fail(failure,
		    "this kernel offers no BTF type information at " BTF_PATH
		    ". Mount /sys if this is a container; otherwise boot a kernel built with "
		    "CONFIG_DEBUG_INFO_BTF=y, as those of the main distributions are.");
}

static bool explain_forbidden_load(struct failure *failure)
{
	if (proc_is_in_user_namespace())
		return explain_user_namespace("load BPF programs", failure);
	if (geteuid())
		return fail(failure,
			    "not allowed to load BPF programs. Run pitviper with sudo, or give it "
			    "CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
	return fail(failure, "not allowed to load BPF programs, even as root. In a "
			     "container, add CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE, and "
			     "allow the bpf system call in its seccomp profile.");
}

bool probe_explain_load_error(int error, struct failure *failure)
{
	struct utsname system = { 0 };

	if (!check_kernel_age(failure))
		return false;
	if (seccomp_refuses_bpf())
		return explain_filtered_call("bpf", failure);
	if (error == EPERM)
		return explain_forbidden_load(failure);
	if (kernel_hides_its_memory())
		return fail(
			failure,
			"the kernel is locked down for confidentiality, which forbids BPF "
			"programs to read its memory. Boot with lockdown=integrity, under which "
			"pitviper works. 'pitviper dump' works as it is.");
	if (bpf_jit_is_off())
		return fail(failure,
			    "the kernel's BPF compiler is off, and its interpreter can't run "
			    "pitviper's programs. Turn it on: sudo sysctl "
			    "net.core.bpf_jit_enable=1");
	/* libbpf gives ESRCH whenever it can't read the kernel's types. */
	if ((error == ENOMEM || error == ESRCH) && !own_limits_check_memory(failure))
		return false;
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
	if (seccomp_refuses_perf_events())
		return explain_filtered_call("perf_event_open", failure);
	if (error != EACCES && error != EPERM)
		return fail(failure,
			    "can't open the cpu-clock perf event: %s. The kernel needs "
			    "CONFIG_PERF_EVENTS, and a container must allow perf_event_open.",
			    strerror(error));
	if (proc_is_in_user_namespace())
		return explain_user_namespace("open perf events", failure);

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
	/* A hook's probe may draw on the reserve, since no process can be traced without it. */
	if (error == EMFILE && !descriptors_check_room(0, failure))
		return false;
	if (error == ENOEXEC)
		return fail(failure,
			    "the interpreter's USDT notes don't match its code. Use a build "
			    "that no tool has rewritten.");
	if (seccomp_refuses_perf_events())
		return explain_filtered_call("perf_event_open", failure);
	if (error == EACCES || error == EPERM)
		return fail(failure, "not allowed to attach to USDT probes. Run pitviper with "
				     "sudo, or give it CAP_SYS_ADMIN.");
	return fail(failure,
		    "can't attach to USDT probes: %s. The kernel needs CONFIG_UPROBE_EVENTS.",
		    strerror(error));
}
