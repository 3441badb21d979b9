/* Runs a session that session_start.c has begun, and ends it. */
#include "cli/session.h"

#include "cli/command_log.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS NS_PER_S
#define COMMAND_POLL_MS 500
#define CLEAR_LINE "\r\033[K"

static bool is_from_keyboard(const struct signalfd_siginfo *signal)
{
	return signal->ssi_code == SI_KERNEL &&
	       (signal->ssi_signo == SIGINT || signal->ssi_signo == SIGQUIT);
}

bool session_take_signals(struct session *session)
{
	struct signalfd_siginfo signal;
	bool stops = false;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGUSR1 && session->plan->takes_usr1) {
			session->got_usr1 = true;
		} else if (signals_asks_to_stop(&signal)) {
			session->got_stop_signal |= !is_from_keyboard(&signal);
			session->was_interrupted |= session->command_is_running;
			stops = true;
		}
	}
	if (session->plan->detached_output_fd)
		command_log_trim(*session->plan->detached_output_fd);
	if (session->command_is_running && launch_has_exited(&session->launch)) {
		signal_relay_stop(session->relay);
		session->relay = NULL;
		session->command_status = launch_reap(&session->launch);
		session->command_is_running = false;
	}
	return stops;
}

/* A launched command shares the terminal, so it gets whole lines, and seldom. */
static void show_progress(struct session *session)
{
	struct recorder_progress progress = recorder_progress(session->recorder);
	uint64_t elapsed_s = (progress.elapsed_ns + NS_PER_S / 2) / NS_PER_S;
	char samples[32] = "", text[96];

	if (!session->plan->recorder.trace)
		snprintf(samples, sizeof(samples), ", %" PRIu64 " samples", progress.sample_cnt);
	snprintf(text, sizeof(text), "%" PRIu64 " s%s, %u %s", elapsed_s, samples,
		 progress.live_thread_cnt,
		 text_plural(progress.live_thread_cnt, "thread", "threads"));
	if (!session->plan->command) {
		fprintf(stderr, CLEAR_LINE "  %s\r", text);
	} else if (elapsed_s >= 2 * session->progress_shown_s + 2) {
		say("%s", text);
		session->progress_shown_s = elapsed_s;
	}
}

/* A note that names no process, such as one about a limit, comes once for each process. */
static void warn_now(const char *note)
{
	static struct say_topic notes;

	say_unless_repeated(&notes, "warning: %s", note);
}

static uint64_t deadline_ns(const struct session *session)
{
	return session->plan->duration_ns ? session->start_ns + session->plan->duration_ns
					  : UINT64_MAX;
}

uint64_t session_next_tick_ns(const struct session *session, uint64_t interval_ns)
{
	uint64_t earliest_ns = monotonic_ns() - session->start_ns + interval_ns / 2;

	return session->start_ns + (earliest_ns / interval_ns + 1) * interval_ns;
}

enum session_event session_wait(struct session *session, uint64_t until_ns, int fd)
{
	enum recorder_event event =
		recorder_run(session->recorder, min_u64(until_ns, deadline_ns(session)), fd);

	if (session_take_signals(session))
		return SESSION_INTERRUPTED;
	if (event == RECORDER_TARGETS_ENDED)
		return SESSION_TARGETS_ENDED;
	return event == RECORDER_MUST_STOP || monotonic_ns() >= deadline_ns(session)
		       ? SESSION_TIME_IS_UP
		       : SESSION_GOES_ON;
}

void session_run(struct session *session, struct session_chore chore)
{
	const struct session_plan *plan = session->plan;
	uint64_t end_ns = deadline_ns(session);
	bool on_terminal = isatty(STDERR_FILENO);
	bool explains_children = plan->command;
	uint64_t chore_ns = session->start_ns + SESSION_CHORE_INTERVAL_NS;
	enum recorder_event event;

	recorder_watch_notes(session->recorder, warn_now);
	for (;;) {
		bool outlived = explains_children && !session->command_is_running;
		uint64_t pause_ns =
			on_terminal || outlived ? monotonic_ns() + PROGRESS_INTERVAL_NS : end_ns;

		event = recorder_run(session->recorder,
				     min_u64(min_u64(pause_ns, chore_ns), end_ns),
				     session->signal_fd);
		if (event == RECORDER_TARGETS_ENDED || event == RECORDER_MUST_STOP ||
		    event == RECORDER_INCIDENT || session_take_signals(session) ||
		    monotonic_ns() >= end_ns)
			break;
		if (monotonic_ns() >= chore_ns) {
			chore.run(session, chore.context);
			chore_ns = session_next_tick_ns(session, SESSION_CHORE_INTERVAL_NS);
		}
		if (event != RECORDER_DEADLINE)
			continue;
		if (outlived && monotonic_ns() >= pause_ns) {
			say("the command has exited, but processes that it started run on. "
			    "Recording those until they exit; Ctrl-C stops and saves.");
			explains_children = false;
		}
		if (on_terminal)
			show_progress(session);
	}
	recorder_watch_notes(session->recorder, NULL);
	if (on_terminal && !plan->command)
		fputs(CLEAR_LINE, stderr);
	if (event == RECORDER_TARGETS_ENDED && !plan->command)
		say("the target exited.");
}

static void wait_for_command(struct session *session)
{
	struct pollfd signals = { session->signal_fd, POLLIN, 0 };
	bool explained = false;

	/* The command is never killed for the profiler's sake, but signals still reach it. */
	for (session_take_signals(session); session->command_is_running;
	     session_take_signals(session)) {
		if (!poll(&signals, 1, COMMAND_POLL_MS) && !explained) {
			say("the recording is over; waiting for the command to exit.%s",
			    session->plan->only_watches ? " Ctrl-C interrupts it." : "");
			explained = true;
		}
	}
}

int session_failure_status(struct session *session, bool have_all_ended)
{
	session_take_signals(session);
	if (have_all_ended)
		wait_for_command(session);
	return session->command_is_running || session->was_interrupted ? 0
								       : session->command_status;
}

int session_end(struct session *session)
{
	bool is_outlived =
		session->recorder && recorder_progress(session->recorder).live_process_cnt;

	recorder_free(session->recorder);
	session->recorder = NULL;
	scope_close(&session->scope);
	wait_for_command(session);
	hook_folder_free(session->hook_folder, is_outlived);
	if (session->signal_fd >= 0)
		close(session->signal_fd);
	return session->command_status;
}
