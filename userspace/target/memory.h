/* Reads another process's memory, without stopping it. */
#pragma once

#include "target/read_cache.h"
#include "util/failure.h"

#include <sys/types.h>

struct process_memory {
	struct memory_reader reader;
	pid_t pid;
	/*
	 * Bound to the program that ran when it was opened, so an exec or the reuse of the pid
	 * can't mislead. -1 where only ptrace rights were had: the file's mode bars another user.
	 */
	int fd;
	read_cache_source *source;
	struct read_cache *read_cache; /* while it is set, reads may come from it */
};

/* Leaves errno set when it fails. */
bool process_memory_open(struct process_memory *memory, pid_t pid, struct failure *failure);
void process_memory_close(struct process_memory *memory);
/* From now until this is called with NULL, what has been read once may be given again. */
void process_memory_use_cache(struct process_memory *memory, struct read_cache *read_cache);
/* Only for letting the hook in. Sampling never writes. */
bool process_memory_write(const struct process_memory *memory, __u64 addr, const void *data,
			  size_t size);
/* Tries it on a child that is as closed as another user's process. */
bool process_memory_can_read_others(void);
