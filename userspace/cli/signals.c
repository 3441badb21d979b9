#include "cli/signals.h"

#include "util/alloc.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

sigset_t signals_that_end_a_process(void)
{
	static const int others[] = { SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
				      SIGCONT, SIGCHLD, SIGURG,	 SIGWINCH };
	sigset_t signals;

	sigfillset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		sigdelset(&signals, others[i]);
	return signals;
}

static sighandler_t action_of(int number)
{
	struct sigaction action = { .sa_handler = SIG_DFL };

	sigaction(number, NULL, &action);
	return action.sa_handler;
}

/* A fault of pitviper's own still ends it: the kernel and abort() override the mask. */
int signals_catch(const int *more, sigset_t *out_original_mask, struct failure *failure)
{
	sigset_t signals = signals_that_end_a_process();

	/* A blocked signal is queued even if it is ignored, as under nohup. */
	for (int number = 1; number < NSIG; number++) {
		if (number != SIGINT && action_of(number) != SIG_DFL)
			sigdelset(&signals, number);
	}
	for (; more && *more; more++)
		sigaddset(&signals, *more);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		failure_set(failure, "can't wait for signals: %s.", strerror(errno));
	sigprocmask(SIG_BLOCK, &signals, out_original_mask);
	return fd;
}

bool signals_asks_to_stop(const struct signalfd_siginfo *caught)
{
	switch (caught->ssi_signo) {
	case SIGCHLD:
		return false;
	case SIGPIPE:
	case SIGXFSZ:
		/* A closed pipe or a size limit only fails pitviper's write. */
		return (pid_t)caught->ssi_pid != getpid();
	case SIGINT:
		/* A script's & ignores it to keep Ctrl-C away, and may still use kill -INT $!. */
		return caught->ssi_code != SI_KERNEL || action_of(SIGINT) != SIG_IGN;
	default:
		return true;
	}
}
