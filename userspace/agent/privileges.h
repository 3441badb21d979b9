/* Gives up, for good, whatever the agent was started with. */
#pragma once

#include "util/failure.h"

#include <sys/types.h>

struct identity {
	uid_t uid;
	gid_t gid;
};

/* Nobody's, for a root that is able to change to it. Otherwise the present one. */
struct identity privileges_choose_identity(void);
/* Call it while there is one thread. */
bool privileges_drop(struct identity identity, struct failure *failure);
