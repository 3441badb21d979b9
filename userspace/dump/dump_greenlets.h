/* The suspended greenlets of a process, for a dump. */
#pragma once

#include "cpython/interpreter.h"
#include "cpython/walker.h"
#include "profile/snapshot.h"
#include "stacks/catalog.h"

void dump_greenlets(const struct interpreter *interpreter, struct walk *walk,
		    struct import_roots *roots, struct profile *profile,
		    struct snapshot_process *process);
