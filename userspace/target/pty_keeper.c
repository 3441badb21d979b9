/*
 * With use_pty, as on Debian, sudo closes its pty when the process that it started ends, and stops
 * serving the pty when that process is stopped. A launched command's next read or write would then
 * fail or hang, only because pitviper had crashed, run out of memory or been stopped.
 *
 * So the process that sudo started does nothing but wait. It ends with pitviper's exit status, or,
 * if pitviper was killed, once the orphaned command has ended too.
 */
#include "target/pty_keeper.h"

#include "target/sudo_call.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without "pitviper" in it, so that pkill and killall pass it over. */
#define KEEPER_NAME "pty-keeper"

/* *pitviper_pid becomes 0 once a signal has ended pitviper. */
static void reap_or_exit(pid_t *pitviper_pid, int *killed_status)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != *pitviper_pid)
			continue;
		if (WIFEXITED(status))
			_exit(WEXITSTATUS(status));
		*killed_status = 128 + WTERMSIG(status);
		*pitviper_pid = 0;
	}
	if (pid < 0)
		_exit(*killed_status);
}

static _Noreturn void keep(pid_t pitviper_pid, const sigset_t *signals)
{
	int killed_status = 0;
	siginfo_t signal;

	prctl(PR_SET_NAME, KEEPER_NAME);
	closefrom(STDERR_FILENO + 1);
	for (;;) {
		reap_or_exit(&pitviper_pid, &killed_status);
		/* The terminal and sudo signal the whole group, which has pitviper in it. */
		if (sigwaitinfo(signals, &signal) > 0 && signal.si_code <= SI_USER &&
		    signal.si_pid != getppid() && pitviper_pid)
			kill(pitviper_pid, signal.si_signo);
	}
}

void pty_keeper_start(void)
{
	struct invoker invoker = invoker_find();
	sigset_t signals, previous;

	/* sudo's monitor leads the pty's session. */
	if (getsid(0) != getppid() || sudo_call_find(&invoker).command_pid != getpid())
		return;
	/* It stops and continues with the job, which is how sudo learns of a Ctrl-Z. */
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigdelset(&signals, SIGCONT);
	sigprocmask(SIG_BLOCK, &signals, &previous);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	pid_t pid = fork();

	if (pid > 0)
		keep(pid, &signals);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	sigprocmask(SIG_SETMASK, &previous, NULL);
}
