/* The two ways in which top runs. Each returns whether it worked, having said why not. */
#pragma once

#include "cli/command_log.h"
#include "cli/session.h"

bool top_run_screen(struct session *session, uint64_t interval_ns, const struct command_log *log);
bool top_run_snapshots(struct session *session, uint64_t interval_ns);
