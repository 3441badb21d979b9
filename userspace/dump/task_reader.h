/* Reads one asyncio task of a process that runs on, until two reads agree. */
#pragma once

#include "cpython/awaiters.h"
#include "profile/snapshot.h"
#include "stacks/catalog.h"

struct loop_thread {
	uint64_t key; /* the loop's address */
	uint64_t state_addr;
	uint32_t tid;
};

struct task_reader {
	struct py_asyncio asyncio;
	struct process_memory *memory; /* the interpreter's */
	struct read_cache *read_cache;
	struct table loops;
	struct catalog *catalog;
	struct walk *walk;
	struct stack_record *previous;
};

struct task_reading {
	uint64_t addr;
	struct py_task task;
	char *name;
	uint64_t identity;
	enum task_state state;
	bool is_steady;
	uint64_t stack_id;    /* in the catalog */
	py_awaiters awaiters; /* those that two reads in a row found */
	bool awaiters_are_whole;
};

/* Returns false if the task is done or gone. */
bool task_reader_read(struct task_reader *reader, uint64_t addr, struct task_reading *out);
/* Those of any future, each with the stack that it waits in. Returns false if some are missing. */
bool task_reader_find_awaiters(struct task_reader *reader, uint64_t future_addr, py_awaiters *out);
void task_reading_free(struct task_reading *reading);
