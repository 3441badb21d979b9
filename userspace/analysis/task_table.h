/* The time of asyncio's tasks by group, which is a <task> function, and where they waited. */
#pragma once

#include "analysis/figures.h"

/* Where in the program a task was suspended, or blocked its loop. */
struct task_site {
	struct frame_key place; /* its function may be NO_FUNCTION */
	uint32_t callee;	/* what it waited in or for, or NO_FUNCTION */
	uint32_t state;
};

/* As much as is needed to add up a table for any threads and states. */
struct task_part {
	struct task_part_key {
		uint32_t task; /* NO_FUNCTION for the time of tasks that could not be read */
		uint32_t thread;
		uint32_t is_in_executor;
		struct task_site site; /* has only a state, unless the task itself waited */
	} key;
	uint32_t coroutine; /* or NO_FUNCTION */
	uint64_t time_ns;
	uint64_t longest_step_ns;
	uint64_t task_cnt;
};

struct task_wait {
	struct task_site key;
	uint64_t time_ns;
};

typedef VEC(struct task_wait) task_waits;

struct task_row {
	uint32_t task;
	uint32_t coroutine;
	uint64_t running_ns;
	uint64_t off_cpu_ns; /* a part of running_ns */
	uint64_t awaiting_ns;
	uint64_t executor_ns;
	uint64_t longest_step_ns;
	uint64_t task_cnt;
	task_waits awaits; /* most time first */
	task_waits blocks; /* likewise; they add up to off_cpu_ns */
};

typedef VEC(struct task_row) task_rows;

/* Returns a table of struct task_part. The view's clock plays no part, here or below. */
struct table task_table_find_parts(const struct profile *profile, const struct view *view);
/* Likewise of other samples. Each that counts gets its part's index plus one in out_parts. */
struct table task_table_find_parts_of(const struct profile *profile, const struct view *view,
				      const struct sample *samples, size_t sample_cnt,
				      uint32_t *out_parts);
/* Those that took most of their threads' time come first. */
task_rows task_table_sum(const struct profile *profile, const struct view *view);
void task_table_free(task_rows *rows);
