/* Passes pitviper's signals on to a launched command, unless their sender reached that too. */
#pragma once

#include "util/failure.h"

#include <sys/types.h>

struct signal_relay;

struct signal_relay_options {
	pid_t command_pid;
	bool command_is_detached; /* it has a session of its own, and so no terminal */
	int kept_signal;	  /* one that is meant for pitviper itself, or 0 */
};

/* Call it with the signals blocked, while the command still waits for its exec. */
struct signal_relay *signal_relay_start(const struct signal_relay_options *options,
					struct failure *failure);
/* Call it before the command is reaped, when its pid is still its own. */
void signal_relay_stop(struct signal_relay *relay);
