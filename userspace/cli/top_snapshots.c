/* top without a screen. It keeps no window once that is printed. */
#include "cli/top_run.h"

#include "cli/messages.h"
#include "top/layout.h"
#include "util/duration.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* How long to record before another look at an output that is full. */
#define READER_POLL_NS (20 * NS_PER_MS)

struct printer {
	struct session *session;
	enum session_event ending; /* SESSION_GOES_ON until the recording is over */
	int error;
};

/* A reader that has stalled, such as a pager, must hold up neither recording nor Ctrl-C. */
static bool await_reader(struct printer *printer)
{
	struct session *session = printer->session;
	struct pollfd fds[] = { { STDOUT_FILENO, POLLOUT }, { session->signal_fd, POLLIN } };

	while (poll(fds, 1, 0) == 0) {
		if (printer->ending == SESSION_INTERRUPTED)
			return false;
		if (!printer->ending)
			printer->ending = session_wait(session, monotonic_ns() + READER_POLL_NS,
						       session->signal_fd);
		else if (poll(fds, ARRAY_LEN(fds), -1) > 0 && session_take_signals(session))
			printer->ending = SESSION_INTERRUPTED;
	}
	return true;
}

static void print_window(struct printer *printer, struct profile *window)
{
	char *text = window->threads.count ? layout_snapshot(window, false) : alloc_string("");

	for (const char *at = text; *at && !printer->error && await_reader(printer);) {
		ssize_t size = write(STDOUT_FILENO, at, strnlen(at, PIPE_BUF));

		if (size >= 0)
			at += size;
		else if (errno != EAGAIN && errno != EINTR)
			printer->error = errno;
	}
	free(text);
	profile_free(window);
}

bool top_run_snapshots(struct session *session, uint64_t interval_ns)
{
	struct printer printer = { session };
	uint64_t due_ns = session_next_tick_ns(session, interval_ns);

	while (!printer.ending && !printer.error) {
		printer.ending = session_wait(session, due_ns, session->signal_fd);
		if (printer.ending || monotonic_ns() < due_ns)
			continue;
		print_window(&printer, recorder_close_window(session->recorder));
		due_ns = session_next_tick_ns(session, interval_ns);
	}
	print_window(&printer, recorder_finish(session->recorder));
	if (printer.ending == SESSION_TARGETS_ENDED && !session->plan->command)
		say("the target exited.");
	/* A reader such as head has simply had enough. */
	if (!printer.error || printer.error == EPIPE)
		return true;
	say("can't write to standard output: %s.", strerror(printer.error));
	return false;
}
