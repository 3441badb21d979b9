/* Which of a profile's functions are the user's own. */
#pragma once

#include "profile/profile.h"

enum code_owner {
	OWNER_NONE, /* it is not Python code */
	OWNER_LIBRARY,
	OWNER_APPLICATION,
};

#define NO_FRAME UINT32_MAX

/*
 * Returns an enum code_owner for each function, for the caller to free. `packages` has top-level
 * names with commas between. With NULL, the application is all code that is not installed, and
 * any installed package that a command line runs.
 */
uint8_t *application_find_owners(const struct profile *profile, const char *packages);
/*
 * Returns each node's innermost frame of the application, for the caller to free. A stack with none
 * has its innermost frame of Python, or else its root.
 */
uint32_t *application_find_frames(const struct profile *profile, const uint8_t *owners);
