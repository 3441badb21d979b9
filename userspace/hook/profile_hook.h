/* What profile_events.c needs of profile_hook.c. */
#pragma once

#include "hook/hook.h"

static inline void *profile_function_of(const PyThreadState *state)
{
	return field(state, hook.objects.thread_profile_function);
}

/* Gives the profile function to the threads that have just been started. */
void profile_arm_frameless_threads(void);
