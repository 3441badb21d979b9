/* What the scripted BPF programs (kernel.c) share with the scripted probe (probe.c). */
#pragma once

#include "host.h"
#include "kernel/probe.h"
#include "util/table.h"

struct queued_record {
	void *bytes;
	size_t size;
};

struct counter_entry {
	struct counter_key key;
	struct counter counter;
};

struct program_entry {
	struct program_key key;
	struct program_samples samples;
};

/* Of a program, whether it is Python; of cgroups, an enum membership. 0 until it is told. */
struct told {
	uint64_t key;
	uint32_t value;
};

enum {
	TOLD_PYTHON = 1,
	TOLD_NOT_PYTHON,
};

struct kernel_task {
	struct thread_slot *thread; /* NULL unless it is followed */
	bool is_running;
	uint64_t exec_ns;
	uint64_t offered_cgroups_id;
	uint32_t sample_cnt;
};

struct probe {
	struct probe_options options;
	struct probe_shared shared;
	struct kernel_task *tasks; /* beside the host's processes */
	struct walk *walk;
	struct table counters[2];
	struct table programs[2];
	struct table executables;
	struct table memberships;
	struct table sent_ids;
	VEC(struct queued_record) records;
	VEC(struct exec_piece) exec_pieces;
	bool has_rung;
};

extern struct probe kernel;

uint64_t kernel_cgroups_id(const struct host_process *process);
/* Returns whether there was room. */
bool kernel_follow(const struct host_process *process, const struct py_runtime *runtime);
void kernel_scan(void);
