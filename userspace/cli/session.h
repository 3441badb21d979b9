/* A recording as its user sees it: the targets, the progress line, and what ends it. */
#pragma once

#include "recorder/recorder.h"
#include "target/hook_folder.h"
#include "target/launch.h"
#include "target/proc.h"

struct session_plan {
	struct recorder_options recorder;
	struct pid_list pids;
	char **command;	      /* NULL when attaching */
	uint64_t duration_ns; /* 0 for no limit */
	bool command_stdout_to_stderr;
};

struct session {
	const struct session_plan *plan;
	struct recorder *recorder;
	sigset_t original_mask;
	int signal_fd;
	int signal_to_pass_on;
	struct launch launch;
	struct hook_folder *hook_folder; /* on a launched command's PYTHONPATH */
	bool command_is_running;
	int command_status;
	uint64_t progress_shown_s;
};

bool session_start(struct session *session, const struct session_plan *plan,
		   struct failure *failure);
/* Returns when the time is up, the targets have exited, or a signal says so. */
void session_run(struct session *session);
/* Frees it, waits for a launched command, and returns that command's exit status, or 0. */
int session_end(struct session *session);
