/*
 * pitviper replaces itself with sudo, so the shell, timeout or whoever started it signals and waits
 * for the same pid. sudo's own rules decide whether that is allowed. A launched command then gets
 * back the user's identity and environment as under any sudo: see target/launch.c.
 */
#include "cli/sudo_offer.h"

#include "kernel/features.h"
#include "target/inheritance.h"
#include "target/launch.h"
#include "target/memory.h"
#include "target/sudo_call.h"
#include "util/say.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANSWER_MAX_BYTES 64

static VEC(char *) arguments;

void sudo_offer_remember_arguments(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		vec_push(&arguments, argv[i]);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_sample(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON) &&
		!features_perf_events_are_forbidden());
}

static bool is_forbidden_to_read(pid_t pid)
{
	struct process_memory memory;
	struct failure ignored;

	if (!process_memory_open(&memory, proc_live_thread(pid), &ignored))
		return errno == EACCES || errno == EPERM;
	process_memory_close(&memory);
	return false;
}

static bool may_read_targets(struct privilege_needs needs)
{
	if (needs.scope && scope_request_cnt(needs.scope))
		return has_capability(CAP_SYS_PTRACE);
	for (size_t i = 0; needs.pids && i < needs.pids->pids.count; i++) {
		if (is_forbidden_to_read(needs.pids->pids.items[i]))
			return false;
	}
	return true;
}

void sudo_offer_if_needed(struct privilege_needs needs)
{
	if (!geteuid())
		return;
	if ((needs.traces && !has_capability(CAP_SYS_ADMIN)) || (needs.samples && !may_sample()))
		sudo_offer("load its BPF programs", needs.launches);
	else if (!may_read_targets(needs))
		sudo_offer("read those processes", needs.launches);
}

/* It reads the terminal and not standard input, which may be a pipe that is the command's. */
static bool user_agrees(const char *purpose, bool launches)
{
	int fd = isatty(STDERR_FILENO) ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
	char answer[ANSWER_MAX_BYTES] = "";

	if (fd < 0)
		return false;
	if (tcgetpgrp(fd) == getpgrp()) {
		dprintf(fd, "pitviper needs root's rights to %s.%s Use sudo? [Y/n] ", purpose,
			launches ? " The command will still run as you." : "");
		if (read(fd, answer, sizeof(answer)) <= 0)
			dprintf(fd, "\n");
	}
	close(fd);
	return *answer && strchr("Yy\n", *answer);
}

/* The agent's settings would otherwise be lost without a word. Returns NULL if there are none. */
static char *option_to_keep_settings(void)
{
	char *option = NULL;

	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, "PITVIPER_"))
			continue;

		char *longer =
			alloc_format("%s%s%.*s", option ?: "--preserve-env=", option ? "," : "",
				     (int)strcspn(*variable, "="), *variable);

		free(option);
		option = longer;
	}
	return option;
}

/* Returns only if that fails, with errno set. */
static void exec_sudo(char *sudo_path, char *own_path, bool launches)
{
	struct inheritance inheritance = inheritance_own();
	char *keep_settings = option_to_keep_settings();
	VEC(char *) argv = { 0 };

	vec_push(&argv, sudo_path);
	if (keep_settings)
		vec_push(&argv, keep_settings);
	vec_push(&argv, "--");
	vec_push(&argv, own_path);
	vec_for_each(argument, &arguments)
		vec_push(&argv, *argument);
	vec_push(&argv, NULL);
	inheritance_apply(&inheritance);
	if (!launches || sudo_call_leave_stand_in())
		execv(sudo_path, argv.items);
	free(keep_settings);
	free(argv.items);
}

void sudo_offer(const char *purpose, bool launches)
{
	/* In each of these cases sudo has nothing to give. */
	if (!geteuid() || proc_is_in_user_namespace() || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
		return;

	char *sudo_path = launch_find_program("sudo", getenv("PATH"));
	char *own_path = realpath("/proc/self/exe", NULL);

	if (sudo_path && own_path && user_agrees(purpose, launches)) {
		exec_sudo(sudo_path, own_path, launches);
		say("can't run %s: %s.", sudo_path, strerror(errno));
	}
	free(sudo_path);
	free(own_path);
}
