/* The user who ran pitviper through sudo. The command runs as them, and the capture is theirs. */
#pragma once

#include "util/failure.h"

#include <sys/types.h>

struct invoker {
	bool via_sudo;
	uid_t uid;
	gid_t gid;
};

struct invoker invoker_find(void);
/* For a child about to exec: takes their identity, groups and home. Sets errno when it fails. */
bool invoker_become(const struct invoker *invoker);
