/* What record and trace share: a session, and the capture that it leaves. */
#pragma once

#include "cli/options.h"
#include "cli/session.h"

#define MAX_CAPACITY (1U << 22)

/* clang-format off */
#define PID_OPTION(plan)                                                                           \
	{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids, &(plan)->pids }
#define OUTPUT_OPTION(path)                                                                        \
	{ 'o', "output", "FILE", "the capture (default pitviper-DATE-TIME.pvp)", read_text, path }
#define MAX_THREADS_OPTION(plan)                                                                   \
	{ 0, "max-threads", "N", "threads followed at once (default 8192)", read_number,           \
	  &(plan)->recorder.max_threads, 1, MAX_CAPACITY }
/* clang-format on */

/* `words` is the command to launch, if any. given_path may be NULL. Returns the exit status. */
int recording_run(const char *command, struct session_plan *plan, const struct operands *words,
		  const char *given_path);
