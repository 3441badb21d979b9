/* Shared by the files of this folder only. */
#pragma once

#include "sampling/sampler.h"

struct drawn_task {
	struct counter_key key;
	uint64_t weight;
};

struct task_sampler {
	VEC(struct drawn_task) drawn; /* in the last round */
	uint64_t last_ns;
	uint64_t next_ns;
	uint64_t mean_cost_ns;
	uint64_t round_cnt;
};

struct process_loops {
	uint32_t examination_cnt; /* the process's, when the table was made */
	struct table loops;
};

struct sampler {
	struct recording_env *env;
	struct process_table *table;
	struct stack_store *store;
	struct ledger ledger;
	struct task_sampler tasks;
	struct side_table *thread_counts;
	struct side_table *process_loops;
};
