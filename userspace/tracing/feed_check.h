/* Whether a trace's feed can reach any of its targets, before the slow load of its BPF programs. */
#pragma once

#include "target/proc.h"

/* Fails with what stands in the way of the first. Nothing is checked that takes long. */
bool feed_check_running(const struct pid_list *pids, bool uses_hook, struct failure *failure);
