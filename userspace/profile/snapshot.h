/* What the threads of some processes were doing at one moment. */
#pragma once

#include "profile/profile.h"
#include "util/alloc.h"

struct snapshot_thread {
	uint32_t tid;
	uint32_t name;
	enum thread_state state; /* STATE_CPU also stands for a thread that is only ready to run */
	uint32_t node;
	bool holds_gil;
	bool stack_is_steady; /* two reads in a row agreed */
};

struct snapshot_process {
	uint32_t pid;
	uint32_t command;
	uint32_t python;
	bool gil_is_enabled;
	VEC(struct snapshot_thread) threads;
};

struct snapshot {
	struct profile *profile; /* has its strings, stacks and notes, and no samples */
	VEC(struct snapshot_process) processes;
};

void snapshot_free(struct snapshot *snapshot);
