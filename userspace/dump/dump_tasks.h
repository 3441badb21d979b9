/* The asyncio tasks of one process, and who awaits whom. */
#pragma once

#include "dump/task_reader.h"

/* A thread that has a state in the interpreter. */
struct python_thread {
	uint32_t tid;
	uint64_t state_addr;
};

typedef VEC(struct python_thread) python_threads;

struct task_request {
	struct interpreter *interpreter;
	const python_threads *threads;
	struct import_roots *roots;
	struct walk *walk;
	struct stack_record *previous; /* room for one */
};

/* Adds them to the process, with their stacks and any notes in the profile. */
void dump_tasks(const struct task_request *request, struct profile *profile,
		struct snapshot_process *process);
