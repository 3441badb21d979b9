/* Reads every thread's stack now, from userspace alone: it needs ptrace rights and no BPF. */
#pragma once

#include "profile/snapshot.h"
#include "target/scope.h"

/* Of these processes and their descendants, or else of the scope. Free the snapshot either way. */
bool dump_take(const struct pid_list *pids, const struct scope *scope, struct snapshot_parts parts,
	       struct snapshot *out, struct failure *failure);
