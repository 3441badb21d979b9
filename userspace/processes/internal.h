/* Shared by the files of this folder only. */
#pragma once

#include "processes/processes.h"

/* Probes take long to remove, so a child gets them only once it looks like staying. */
#define GC_PROBES_CHILD_AGE_NS (500 * NS_PER_MS)

struct candidate {
	pid_t key;
	uint64_t cgroups_id; /* 0 if it is not known */
	uint64_t offered_ns;
	bool is_busy;
	bool was_put_off;
};

struct discovery {
	struct table candidates;
	struct table member_cgroups; /* the ids that processes in the scope had */
	uint64_t next_scan_ns;
	uint64_t missed_cnt;
	/* The round that is under way. */
	struct table round;
	uint32_t taken_cnt;
	bool is_first_scan;
	uint64_t examination_start_cpu_ns;
};

struct other_programs {
	struct table programs; /* of the open window */
	struct table cgroups;
	uint64_t counted_unnamed_cnt;
};

struct health {
	__typeof__(((struct recorder_health *)0)->unread) unread;
	VEC(uint64_t) unread_start_ticks; /* beside those */
	struct table told_commands;
	uint64_t told_since_ns;
	uint64_t cpu_change_cnt;
	uint64_t kernel_memory_bytes;
};

struct process_tracker {
	struct recording_env *env;
	struct process_table *table;
	struct discovery discovery;
	struct other_programs others;
	struct health health;
	uint64_t debt_ns; /* CPU time that examinations have taken beyond their share */
	uint64_t repaid_at_ns;
	struct interpreter *found; /* for the process that is being adopted */
	uint32_t function_cnt_at_roots;
	bool uses_gc_probes;
};

/* examination_budget.c. Whether a process that was first seen then may be examined now. */
bool budget_allows(const struct process_tracker *tracker, uint64_t seen_ns, bool is_busy);
void budget_charge(struct process_tracker *tracker, uint64_t start_cpu_ns);
void budget_repay(struct process_tracker *tracker);

/* In a cgroup or a container. With --all, a process's time is counted before it is followed. */
static inline bool loses_time_until_followed(const struct process_tracker *tracker)
{
	return tracker->env->runs_for_long && tracker->env->scope && !tracker->env->scope->is_all;
}

/* other_programs.c */
void programs_init(struct process_tracker *tracker);
/* While it lives: by the next cut, a brief process has gone. */
void programs_learn_cgroups(struct process_tracker *tracker, pid_t pid, uint64_t cgroups_id);
void programs_cut(struct process_tracker *tracker);
void programs_free(struct process_tracker *tracker);

/* health.c */
void health_note_unread(struct process_tracker *tracker, pid_t pid, const char *reason);
void health_free(struct process_tracker *tracker);

/* processes.c: reads its labels again, and whether it is still in the scope. */
void process_read_labels(struct process_tracker *tracker, struct followed_process *process);

/* gc_probes.c. For a process whose interpreter has just been found. */
void process_renew_gc_probes(struct process_tracker *tracker, struct followed_process *process);
/* At each tick, for one that has an interpreter. */
void process_tend_gc_probes(struct process_tracker *tracker, struct followed_process *process);
void process_detach_gc_probes(struct process_tracker *tracker, struct followed_process *process);

/* threads.c */
void threads_update(struct process_tracker *tracker);
void thread_free(struct followed_thread *thread);
