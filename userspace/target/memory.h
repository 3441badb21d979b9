/* Reads another process's memory, without stopping it. */
#pragma once

#include "portable.h"
#include "util/failure.h"

#include <sys/types.h>

/* It stays bound to the program that ran when it was opened, through exec and the reuse of a pid. */
struct process_memory {
	struct memory_reader reader;
	int fd;
};

/* Leaves errno set when it fails. */
bool process_memory_open(struct process_memory *memory, pid_t pid, struct failure *failure);
void process_memory_close(struct process_memory *memory);
