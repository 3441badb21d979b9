/* Gives up privileges for good. Call these while there is one thread: each has its own. */
#pragma once

#include "util/failure.h"

#include <sys/types.h>

struct identity {
	uid_t uid;
	gid_t gid;
};

/* Nobody's, for a root that is able to change to it. Otherwise the present one. */
struct identity privileges_choose_identity(void);
/* All of them. */
bool privileges_drop(struct identity identity, struct failure *failure);
/* CAP_SYS_ADMIN and CAP_SYSLOG, unless they are needed. */
void privileges_drop_unneeded(bool needs_admin, bool needs_syslog);
