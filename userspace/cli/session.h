/* A recording as its user sees it: the targets, the progress line, and what ends it. */
#pragma once

#include "cli/signal_relay.h"
#include "recorder/recorder.h"
#include "target/hook_folder.h"
#include "target/launch.h"
#include "target/proc.h"
#include "util/duration.h"

struct session_plan {
	struct recorder_options recorder;
	struct pid_list pids;
	struct scope_request scope;
	char **command;	      /* NULL when attaching */
	uint64_t duration_ns; /* 0 for no limit */
	bool command_stdout_to_stderr;
	const char *const *secret_variables; /* see struct launch_options */
	const int *detached_output_fd;	     /* see struct launch_options */
	bool only_watches;		     /* no capture is written at the end */
	bool takes_usr1;		     /* the caller may have blocked it already */
};

struct session {
	const struct session_plan *plan;
	struct recorder *recorder;
	struct scope scope;
	uint64_t start_ns;
	int signal_fd;
	bool got_stop_signal; /* other than from the keyboard */
	bool got_usr1;	      /* for the caller to clear */
	struct launch launch;
	struct signal_relay *relay;	 /* while the command runs */
	struct hook_folder *hook_folder; /* on a launched command's PYTHONPATH */
	bool command_is_running;
	int command_status;
	bool was_interrupted; /* by a signal, before the command was seen to end */
	uint64_t progress_shown_s;
};

#define SESSION_CHORE_INTERVAL_NS (4 * NS_PER_S)

/* What session_run() does at that interval, such as closing a window. */
struct session_chore {
	void (*run)(struct session *session, void *context);
	void *context;
};

enum session_event {
	SESSION_GOES_ON,
	SESSION_TIME_IS_UP,
	SESSION_TARGETS_ENDED,
	SESSION_INTERRUPTED,
};

/* See sudo_offer.h. command is the words after --, which end with NULL. There may be none. */
void session_offer_sudo(const struct session_plan *plan, char *const *command, bool traces);

bool session_start(struct session *session, const struct session_plan *plan,
		   struct failure *failure);
/* Returns when the time is up, the targets have exited, an incident is ready, or a signal says so.
 */
void session_run(struct session *session, struct session_chore chore);

/* For a caller with a loop of its own in place of that. Times are on monotonic_ns(). */
/* Records until the time, an event, or input on fd, which must be or include signal_fd. */
enum session_event session_wait(struct session *session, uint64_t until_ns, int fd);
/* The next whole number of intervals from the start that is at least half of one away. */
uint64_t session_next_tick_ns(const struct session *session, uint64_t interval_ns);
/* Reads signal_fd and looks after a launched command. Returns whether a signal asks to stop. */
bool session_take_signals(struct session *session);

/*
 * The status of a launched command that has failed, and not because it was interrupted; otherwise
 * 0. The recorder sees a process end before it can be reaped, so with have_all_ended this waits.
 */
int session_failure_status(struct session *session, bool have_all_ended);
/* Frees it, waits for a launched command, and returns that command's exit status, or 0. */
int session_end(struct session *session);
