/* The tasks of a dump, as a tree in text. */
#pragma once

#include "profile/snapshot.h"

#include <stdio.h>

void snapshot_write_tasks(FILE *out, const struct profile *profile,
			  const struct snapshot_process *process);
