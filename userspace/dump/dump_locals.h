/* Adds the variables of a thread's frames to a snapshot. */
#pragma once

#include "cpython/walker.h"
#include "cpython/interpreter.h"
#include "profile/snapshot.h"

/* Of the stack in the walk. The caller then checks that the thread still has that stack. */
void dump_locals(const struct interpreter *interpreter, const struct walk *walk,
		 struct profile *profile, struct snapshot_thread *thread);
