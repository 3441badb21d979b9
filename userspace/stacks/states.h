/* From what the kernel counts to the nine thread states. */
#pragma once

#include "profile/profile.h"

enum poll_purpose {
	POLL_FOR_IO,
	POLL_IN_EVENT_LOOP,
	POLL_PURPOSE_UNKNOWN
};

enum thread_state state_of(enum time_kind kind, enum poll_purpose poll_purpose);
