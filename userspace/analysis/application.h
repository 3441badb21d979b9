/* Which of a profile's functions are the user's own. */
#pragma once

#include "profile/profile.h"

enum code_owner {
	OWNER_NONE, /* it is not Python code */
	OWNER_LIBRARY,
	OWNER_APPLICATION,
};

/*
 * Returns an enum code_owner for each function, for the caller to free. `packages` has top-level
 * names with commas between. With NULL, the application is all code that is not installed, and
 * any installed package that a command line runs.
 */
uint8_t *application_find_owners(const struct profile *profile, const char *packages);
