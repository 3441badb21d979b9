#include "target/inheritance.h"

#include "portable.h"
#include "target/proc.h"
#include "util/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIMITS_MAX_BYTES 4096
/* The width of the names in /proc/PID/limits. */
#define LIMIT_NAME_SZ 25

static struct inheritance own;

void inheritance_remember_own(void)
{
	struct sigaction action;

	sigprocmask(SIG_BLOCK, NULL, &own.blocked_signals);
	for (int number = 1; number < NSIG; number++) {
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&own.ignored_signals, number);
	}
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &own.limits[resource]);
	own.umask = umask(0);
	umask(own.umask);
}

struct inheritance inheritance_own(void)
{
	return own;
}

static rlim_t parse_limit(const char *word)
{
	return strcmp(word, "unlimited") ? strtoull(word, NULL, 10) : RLIM_INFINITY;
}

/* Not by prlimit(), which needs CAP_SYS_RESOURCE. A heading comes first, and then each in order. */
static void read_limits(pid_t pid, struct rlimit limits[RLIM_NLIMITS])
{
	char *text = file_read_start(proc_path(pid, "limits").text, LIMITS_MAX_BYTES, NULL);
	char *rest = text, soft[32], hard[32];

	strsep(&rest, "\n");
	for (int resource = 0; rest && resource < RLIM_NLIMITS; resource++) {
		const char *line = strsep(&rest, "\n");

		if (strlen(line) > LIMIT_NAME_SZ &&
		    sscanf(line + LIMIT_NAME_SZ, "%31s %31s", soft, hard) == 2)
			limits[resource] = (struct rlimit){ parse_limit(soft), parse_limit(hard) };
	}
	free(text);
}

void inheritance_copy_limits_and_umask(struct inheritance *inheritance, pid_t pid)
{
	unsigned long long mask;

	read_limits(pid, inheritance->limits);
	if (proc_read_status_field(pid, "\nUmask:", 8, &mask))
		inheritance->umask = mask;
}

void inheritance_copy_signal_mask(struct inheritance *inheritance, pid_t pid)
{
	unsigned long long mask;

	if (!proc_read_status_field(pid, "\nSigBlk:", 16, &mask))
		return;
	sigemptyset(&inheritance->blocked_signals);
	for (int number = 1; mask; number++, mask >>= 1) {
		if (mask & 1)
			sigaddset(&inheritance->blocked_signals, number);
	}
}

void inheritance_raise_hard_limits(const struct inheritance *inheritance)
{
	struct rlimit limit;

	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		rlim_t wanted = inheritance->limits[resource].rlim_max;

		if (!getrlimit(resource, &limit) && limit.rlim_max < wanted)
			setrlimit(resource, &(struct rlimit){ limit.rlim_cur, wanted });
	}
}

void inheritance_apply(const struct inheritance *inheritance)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit wanted = inheritance->limits[resource], now = wanted;

		/* Root in a container may not have been able to raise a hard limit. */
		getrlimit(resource, &now);
		setrlimit(resource, &(struct rlimit){ min_u64(wanted.rlim_cur, now.rlim_max),
						      min_u64(wanted.rlim_max, now.rlim_max) });
	}
	umask(inheritance->umask);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&inheritance->ignored_signals, number) == 1)
			signal(number, SIG_IGN);
	}
	sigprocmask(SIG_SETMASK, &inheritance->blocked_signals, NULL);
}

static bool move_to_at_least(int *fd, int lowest_fd)
{
	int moved_fd = fcntl(*fd, F_DUPFD_CLOEXEC, lowest_fd);

	if (moved_fd < 0)
		return false;
	close(*fd);
	*fd = moved_fd;
	return true;
}

static bool take_descriptor(int pidfd, int number)
{
	int fd = pidfd_getfd(pidfd, number, 0);

	if (fd < 0)
		return false;
	return fd == number ? !fcntl(fd, F_SETFD, 0) : dup2(fd, number) >= 0 && !close(fd);
}

bool inheritance_take_descriptors(pid_t pid, int *own_fd)
{
	struct pid_list numbers = { 0 };
	int end_fd = 0, pidfd = pidfd_open(pid, 0);

	proc_list_descriptors(pid, &numbers);
	vec_for_each(number, &numbers.pids)
		end_fd = *number >= end_fd ? *number + 1 : end_fd;

	bool are_taken =
		pidfd >= 0 && move_to_at_least(&pidfd, end_fd) && move_to_at_least(own_fd, end_fd);

	vec_for_each(number, &numbers.pids)
		are_taken =
			are_taken && (*number <= STDERR_FILENO || take_descriptor(pidfd, *number));
	free(numbers.pids.items);
	return are_taken;
}
