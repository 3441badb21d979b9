/* Reads every thread's stack now, from userspace alone: it needs ptrace rights and no BPF. */
#pragma once

#include "profile/snapshot.h"
#include "target/scope.h"

/* Takes in the Python among the processes' descendants too. Free the snapshot either way. */
bool dump_take(const struct pid_list *targets, struct snapshot_parts parts, struct snapshot *out,
	       struct failure *failure);
/* Fails if it has no Python that can be read. */
bool dump_take_scope(const struct scope *scope, struct snapshot_parts parts, struct snapshot *out,
		     struct failure *failure);
