/* What the threads of some processes were doing at one moment. */
#pragma once

#include "profile/profile.h"
#include "util/alloc.h"

struct snapshot_local {
	uint32_t depth; /* of its frame, among those of Python and from the innermost */
	uint32_t name;
	uint32_t value;
};

struct snapshot_thread {
	uint32_t tid;
	uint32_t name;
	enum thread_state state; /* STATE_CPU also stands for a thread that is only ready to run */
	uint32_t node;
	bool holds_gil;
	bool stack_is_steady; /* two reads in a row agreed */
	bool awaits_owned_lock;
	uint32_t lock_owner_tid;	   /* 0 if that thread has ended */
	VEC(struct snapshot_local) locals; /* innermost first */
};

enum task_state {
	TASK_NEW,
	TASK_READY,
	TASK_RUNNING,
	TASK_AWAITING,
	TASK_CHANGING, /* no two reads agreed even on its state */
	TASK_STATE_CNT,
};

struct snapshot_task {
	uint32_t name;
	uint32_t tid; /* of the thread that runs its loop; 0 if none does */
	enum task_state state;
	uint32_t node;
	bool stack_is_steady;	   /* otherwise it has only the task's own coroutine */
	bool awaiters_are_whole;   /* otherwise one changed while it was read, and is left out */
	VEC(uint32_t) awaiters;	   /* indexes of tasks */
	VEC(uint32_t) worker_tids; /* of the executors' threads whose work it awaits */
};

/* Those that are suspended with one stack. */
struct snapshot_greenlets {
	uint32_t key; /* the stack's node */
	uint32_t count;
};

struct snapshot_process {
	uint32_t pid;
	uint32_t command;
	uint32_t python;
	bool gil_is_enabled;
	VEC(struct snapshot_thread) threads;
	VEC(struct snapshot_task) tasks;
	VEC(struct snapshot_greenlets) greenlets; /* most first */
};

/* What is looked for beside the threads' stacks. */
struct snapshot_parts {
	bool has_tasks;
	bool has_locals;
	bool has_greenlets;
};

struct snapshot {
	struct profile *profile; /* has its strings, stacks and notes, and no samples */
	VEC(struct snapshot_process) processes;
	struct snapshot_parts parts;
};

/* Whether the chain of locks' owners from this thread leads back to it. */
bool snapshot_is_deadlocked(const struct snapshot_process *process,
			    const struct snapshot_thread *thread);
/* NULL if there is none. */
const struct snapshot_thread *snapshot_lock_owner(const struct snapshot_process *process,
						  const struct snapshot_thread *thread);
void snapshot_free(struct snapshot *snapshot);
