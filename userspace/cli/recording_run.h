#pragma once

#include "cli/options.h"
#include "cli/session.h"

/* All of record or trace. given_path may be NULL. Returns the exit status. */
int recording_run(const char *command, struct session_plan *plan, const struct operands *words,
		  const char *given_path);
