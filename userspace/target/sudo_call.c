/*
 * Only the kernel's word counts for whose a process is. SUDO_UID can be set to anything, and must
 * not be a way to hand one user's environment or descriptors to another.
 */
#include "target/sudo_call.h"

#include "target/proc.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAND_IN_NAME "sudo-stand-in"

static bool has_real_uid(pid_t pid, uid_t uid)
{
	unsigned long long real_uid;

	return proc_read_status_field(pid, "\nUid:", 10, &real_uid) && real_uid == uid;
}

/* A process's files in /proc are root's if it runs as root or has gained any privilege. */
static bool has_only_rights_of(pid_t pid, uid_t uid)
{
	struct stat status;

	return !stat(proc_path(pid, "environ").text, &status) && status.st_uid == uid;
}

static bool is_sudo_of(uid_t uid, pid_t pid, const struct proc_status *status)
{
	return text_starts_with(status->name, "sudo") && has_only_rights_of(pid, 0) &&
	       has_real_uid(pid, uid);
}

static pid_t find_stand_in(pid_t sudo_pid, uid_t uid)
{
	struct pid_list children = { 0 };
	struct proc_status status;
	pid_t found = 0;

	proc_append_children(sudo_pid, &children);
	vec_for_each(child, &children.pids) {
		if (proc_read_status(*child, &status) && !strcmp(status.name, STAND_IN_NAME) &&
		    has_only_rights_of(*child, uid))
			found = *child;
	}
	free(children.pids.items);
	return found;
}

struct sudo_call sudo_call_find(const struct invoker *invoker)
{
	struct sudo_call call = { .command_pid = getpid() };
	struct proc_status status;
	pid_t pid = getppid();

	if (!invoker->via_sudo)
		return (struct sudo_call){ 0 };
	for (; proc_read_status(pid, &status) && !is_sudo_of(invoker->uid, pid, &status);
	     pid = status.parent_pid)
		call.command_pid = pid;
	/* With a pty there are two: sudo, and the monitor that it has forked. */
	for (; proc_read_status(pid, &status) && is_sudo_of(invoker->uid, pid, &status);
	     pid = status.parent_pid)
		call.sudo_pid = pid;
	if (!call.sudo_pid)
		return (struct sudo_call){ 0 };
	call.caller_pid = has_only_rights_of(pid, invoker->uid) ? pid : 0;
	call.stand_in_pid = find_stand_in(call.sudo_pid, invoker->uid);
	return call;
}

bool sudo_call_leave_stand_in(void)
{
	pid_t parent_pid = getpid();
	int ready[2];
	char byte;

	if (pipe2(ready, O_CLOEXEC))
		return false;

	pid_t pid = fork();

	if (!pid) {
		/* Signals to the job are not for it. */
		setsid();
		prctl(PR_SET_NAME, STAND_IN_NAME);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close_range(STDIN_FILENO, STDERR_FILENO, 0);
		close(ready[0]);
		close(ready[1]);
		while (getppid() == parent_pid)
			pause();
		_exit(0);
	}
	close(ready[1]);

	bool is_ready = pid > 0 && !TEMP_FAILURE_RETRY(read(ready[0], &byte, sizeof(byte)));

	close(ready[0]);
	return is_ready;
}
