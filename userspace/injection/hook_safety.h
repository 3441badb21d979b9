/* Whether a process can bear what the hook is about to do in it. Any thread may ask. */
#pragma once

#include "cpython/interpreter.h"
#include "inspect/inspection.h"

#include <stdint.h>
#include <sys/types.h>

struct hook_safety;

struct hook_safety *hook_safety_new(struct failure *failure);
void hook_safety_free(struct hook_safety *safety);

/* Before a running process is asked to load the hook. */
bool hook_safety_check_entry(struct hook_safety *safety, const struct interpreter *interpreter,
			     struct failure *failure);
/* Before a thread maps a block, with which the hook will hold total_sz. */
bool hook_safety_check_mapping(struct hook_safety *safety, pid_t pid, pid_t tid, uint64_t total_sz,
			       struct failure *failure);
/* By whichever thread is the last in the hook. */
bool hook_safety_may_unmap(struct hook_safety *safety, pid_t pid);
bool hook_safety_may_sleep(struct hook_safety *safety, pid_t tid);
struct thread_inspection hook_safety_inspect_thread(struct hook_safety *safety, pid_t tid);
