/* From what the kernel counts to the thread states. */
#pragma once

#include "profile/profile.h"

/* What a stack says of a wait there. Which system call the thread is in says the rest. */
enum wait_purpose {
	PURPOSE_WORK, /* it is a part of the thread's work */
	PURPOSE_EVENT_LOOP,
	PURPOSE_LOOP_IN_JOB, /* as asyncio.run() in a test or a task, which has to wait for it */
	/* The function may run a loop that is written in C. */
	PURPOSE_EPOLL_LOOP,
	PURPOSE_POLL_LOOP,
	PURPOSE_NEXT_JOB,
	PURPOSE_SUPERVISION, /* until a worker ends, a file changes, or it is time to look again */
	PURPOSE_NO_PYTHON,
	PURPOSE_UNKNOWN,
};

enum thread_state state_of(enum time_kind kind, enum wait_purpose purpose);
