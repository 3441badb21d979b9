/*
 * A uprobe for one process is classically a perf event of that process, which the scheduler takes
 * off the CPU and puts back at every context switch. A uprobe_multi link (Linux 6.6) has no perf
 * event, so it costs nothing until it is hit. libbpf 1.1 and Debian 12's headers predate those
 * links, so this file makes the system call itself.
 *
 * Either way the kernel raises the probe's semaphore, and lowers it when the last descriptor
 * closes.
 */
#include "kernel/uprobes.h"

#include "util/alloc.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI */
#define ATTACH_TYPE_LINK ((enum bpf_attach_type)48)

/* union bpf_attr's link_create, with its uprobe_multi. */
struct link_request {
	__u32 program_fd;
	__u32 target_fd;
	__u32 attach_type;
	__u32 flags;
	__u64 path_addr;
	__u64 file_offs_addr;
	__u64 semaphore_file_offs_addr;
	__u64 cookies_addr;
	__u32 site_cnt;
	__u32 uprobe_flags;
	__s32 pid;
	__u32 padding;
};

struct uprobes {
	int link_fd; /* or -1, and then there is a perf event for each site */
	struct bpf_link *events[USDT_SITES_MAX];
};

static int create_link(int program_fd, pid_t pid, const char *path, const struct usdt_sites *sites)
{
	struct link_request request = {
		.program_fd = program_fd,
		.attach_type = ATTACH_TYPE_LINK,
		.path_addr = (uintptr_t)path,
		.file_offs_addr = (uintptr_t)sites->file_offs,
		.semaphore_file_offs_addr = (uintptr_t)sites->semaphore_file_offs,
		.cookies_addr = (uintptr_t)sites->cookies,
		.site_cnt = sites->count,
		.pid = pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/* No link can be made to a folder, so only the error tells. */
static int error_of_trial(int program_fd, pid_t pid)
{
	return create_link(program_fd, pid, "/", &(struct usdt_sites){ .count = 1 }) < 0 ? errno
											 : 0;
}

/*
 * At first the pid matched only one thread. The fix ("bpf: fix multi-uprobe PID filtering logic",
 * in 6.10 and backported) also refuses a negative pid before it looks at the path, as a sign.
 */
bool uprobes_can_use_links(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_TYPE_LINK);
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
			       ARRAY_LEN(return_zero), &options);

	if (fd < 0)
		return false;

	bool works = error_of_trial(fd, 0) == EBADF && error_of_trial(fd, -1) == EINVAL;

	close(fd);
	return works;
}

void uprobes_use_link(struct bpf_program *program)
{
	bpf_program__set_expected_attach_type(program, ATTACH_TYPE_LINK);
}

bool uprobes_is_linked(const struct bpf_program *program)
{
	return bpf_program__expected_attach_type(program) == ATTACH_TYPE_LINK;
}

/* The kernel sets its traps in that thread's memory. Without it, a link would silently set none. */
static bool check_first_thread(pid_t pid)
{
	char path[32], target;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (readlink(path, &target, sizeof(target)) >= 0 || errno != ENOENT)
		return true;
	errno = ESRCH;
	return false;
}

static bool attach_link(struct uprobes *uprobes, const struct bpf_program *program, pid_t pid,
			const char *path, const struct usdt_sites *sites)
{
	/* Before too, since a link is slow to undo, and the caller will try again. */
	if (!check_first_thread(pid))
		return false;
	uprobes->link_fd = create_link(bpf_program__fd(program), pid, path, sites);
	return uprobes->link_fd >= 0 && check_first_thread(pid);
}

static bool attach_events(struct uprobes *uprobes, const struct bpf_program *program, pid_t pid,
			  const char *path, const struct usdt_sites *sites)
{
	for (size_t i = 0; i < sites->count; i++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = sites->cookies[i],
			    .ref_ctr_offset = sites->semaphore_file_offs[i]);

		uprobes->events[i] = bpf_program__attach_uprobe_opts(program, pid, path,
								     sites->file_offs[i], &options);
		if (!uprobes->events[i])
			return false;
	}
	return true;
}

struct uprobes *uprobes_attach(const struct bpf_program *program, pid_t pid, int binary_fd,
			       const struct usdt_sites *sites)
{
	struct uprobes *uprobes = alloc_zeroed(1, sizeof(*uprobes));
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd);
	uprobes->link_fd = -1;
	if (uprobes_is_linked(program) ? attach_link(uprobes, program, pid, path, sites)
				       : attach_events(uprobes, program, pid, path, sites))
		return uprobes;

	int error = errno;

	uprobes_detach(uprobes);
	errno = error;
	return NULL;
}

void uprobes_detach(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	if (uprobes->link_fd >= 0)
		close(uprobes->link_fd);
	for (size_t i = 0; i < USDT_SITES_MAX; i++)
		bpf_link__destroy(uprobes->events[i]);
	free(uprobes);
}
