/* Reads a thread's seccomp filters and registers, without stopping it. It needs no probe. */
#pragma once

#include "inspect/inspection.h"
#include "util/failure.h"

#include <sys/types.h>

/* For one thread at a time. */
struct inspector;

struct inspector *inspector_new(struct failure *failure);
void inspector_free(struct inspector *inspector);

/* Those of one thread, or with a tid of 0 of all the process's. They last until the next call. */
const struct filter_dump *inspector_read_filters(struct inspector *inspector, pid_t pid, pid_t tid,
						 struct failure *failure);
/* A thread that can't be read isn't asleep. */
struct thread_inspection inspector_read_thread(struct inspector *inspector, pid_t tid);
