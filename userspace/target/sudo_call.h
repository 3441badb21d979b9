/* Finds, among pitviper's ancestors, the sudo that the invoking user ran. */
#pragma once

#include "target/invoker.h"

/* Each pid is 0 where there is no such process. */
struct sudo_call {
	pid_t sudo_pid;	    /* it still has the environment that the user gave it */
	pid_t command_pid;  /* what sudo ran: pitviper, or the shell or wrapper above pitviper */
	pid_t caller_pid;   /* the user's process that ran sudo, such as a shell */
	pid_t stand_in_pid; /* see sudo_call_leave_stand_in() */
};

struct sudo_call sudo_call_find(const struct invoker *invoker);
/*
 * For a pitviper that is about to exec sudo. It forks a process that keeps what sudo discards, for
 * a launched command to inherit: descriptors, limits, the umask and the signal mask. That process
 * ends with sudo. Sets errno when it fails.
 */
bool sudo_call_leave_stand_in(void);
