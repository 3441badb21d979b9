/* Shared by the files of this folder only. */
#pragma once

#include "processes/processes.h"

#include <string.h>

/* Probes take long to remove, so a child gets them only once it looks like staying. */
#define GC_PROBES_CHILD_AGE_NS (500 * NS_PER_MS)

/* For the dynamic linker to map libpython. */
#define EXEC_SETTLING_NS (4 * NS_PER_MS)

struct candidate {
	pid_t key;
	/* These two are 0 if they are not known. */
	uint64_t cgroups_id;
	uint64_t executable_id;
	uint64_t offered_ns;
	bool is_busy;
	bool needs_learning;
	bool was_put_off;
};

struct discovery {
	struct table candidates;
	uint64_t next_scan_ns;
	uint64_t missed_cnt;
	/* The round that is under way. */
	struct table round;
	uint32_t taken_cnt;
	bool is_first_scan;
	uint64_t examination_start_cpu_ns;
};

struct known_cgroups {
	uint64_t key; /* BPF's id for them */
	struct cgroups cgroups;
	bool is_inside; /* the scope */
};

struct executable {
	uint64_t key; /* BPF's id for it */
	uint64_t header_digest;
	uint32_t absence_cnt; /* examinations that found no interpreter */
	bool has_been_python;
};

struct known_binary {
	uint64_t key; /* the digest of its headers */
	struct py_binary binary;
};

struct exec_description {
	uint64_t image_id;
	uint64_t received_ns;
	size_t arguments_sz;
	size_t whole_sz;
	size_t size; /* of what has come */
	char *bytes;
};

struct program {
	struct program_key key; /* with no parity */
	uint64_t sample_cnt;
	struct labels labels;
};

struct other_programs {
	struct table programs; /* of the open window */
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
	struct table cgroups;
	struct table executables;
	struct table binaries;
	VEC(struct exec_description) descriptions;
	uint64_t debt_ns; /* CPU time that examinations have taken beyond their share */
	uint64_t repaid_at_ns;
	struct interpreter *found; /* for the process that is being adopted */
	uint32_t function_cnt_at_roots;
	bool uses_gc_probes;
	bool needs_all; /* while processes_open() runs */
};

/* examination_budget.c. Whether a process that was first seen then may be examined now. */
bool budget_allows(const struct process_tracker *tracker, uint64_t seen_ns, bool is_busy);
void budget_charge(struct process_tracker *tracker, uint64_t start_cpu_ns);
void budget_repay(struct process_tracker *tracker);

/* known_cgroups.c. New ones are read from that process. Returns NULL if it no longer has them. */
const struct known_cgroups *known_cgroups_find(struct process_tracker *tracker, uint64_t id,
					       pid_t pid);
void known_cgroups_forget(struct process_tracker *tracker);

/* executables.c. `id` is that of the program that was examined, or 0. */
void executables_note_result(struct process_tracker *tracker, uint64_t id,
			     enum interpreter_search result);
void executables_note_interpreter(struct process_tracker *tracker, uint64_t id,
				  const struct interpreter *interpreter);
bool executables_is_python(const struct process_tracker *tracker, uint64_t id);
bool executables_may_be_python(const struct process_tracker *tracker, uint64_t id);
/* The interpreter that BPF has found in a process, or expects there; or NULL. */
const struct py_binary *executables_binary_of(const struct process_tracker *tracker,
					      const struct process_slot *slot);
void executables_forget(struct process_tracker *tracker);

/* exec_descriptions.c */
void descriptions_read(struct process_tracker *tracker);
void descriptions_prune(struct process_tracker *tracker, uint64_t now_ns);
/* The caller frees its bytes. It is empty if BPF's ring was full. */
struct exec_description descriptions_claim(struct process_tracker *tracker, uint64_t image_id);
/* For the caller to free, or NULL. */
char *description_command(const struct exec_description *description);
/* It points into the description, and has no bytes unless all have come. */
struct proc_words description_environment(const struct exec_description *description);

/* other_programs.c */
void programs_cut(struct process_tracker *tracker);
void programs_free(struct process_tracker *tracker);

/* health.c */
void health_note_unread(struct process_tracker *tracker, pid_t pid, const char *reason);
void health_free(struct process_tracker *tracker);

/* process_labels.c. The second reads /proc, and also whether it is still in the scope. */
void process_label_from_exec(struct process_tracker *tracker, struct followed_process *process,
			     struct proc_words environment);
void process_read_labels(struct process_tracker *tracker, struct followed_process *process);

/* process_settings.c */
void process_note_jit(struct process_tracker *tracker, const struct interpreter *interpreter);

/* examination.c */
void process_examine(struct process_tracker *tracker, struct followed_process *process);
void process_examine_if_due(struct process_tracker *tracker, struct followed_process *process);

/* Whether BPF can walk it, for one that is live. */
static inline bool process_is_understood(const struct followed_process *process)
{
	return process->named_image_id &&
	       __atomic_load_n(&process->slot->runtime.image_id, __ATOMIC_ACQUIRE) ==
		       process->named_image_id;
}

/* Takes it over. NULL changes nothing. */
static inline void process_set_command(struct followed_process *process, char *command)
{
	if (!command)
		return;
	free(process->command);
	process->command = command;
}

static inline void process_set_python(struct process_tracker *tracker,
				      struct followed_process *process,
				      const struct py_binary *binary)
{
	memcpy(process->python, binary->version, sizeof(process->python));
	tracker->table->saw_python = true;
}

/* gc_probes.c. For a process whose interpreter has just been found. */
void process_drop_silent_gc_probes(struct process_tracker *tracker,
				   struct followed_process *process);
void process_renew_gc_probes(struct process_tracker *tracker, struct followed_process *process);
bool process_deserves_gc_probes(const struct process_tracker *tracker,
				const struct followed_process *process);
/* At each tick, for one that has an interpreter. */
void process_tend_gc_probes(struct process_tracker *tracker, struct followed_process *process);
void process_detach_gc_probes(struct process_tracker *tracker, struct followed_process *process);

/* threads.c */
void threads_update(struct process_tracker *tracker);
void thread_free(struct followed_thread *thread);

/* families.c */
struct process_family *families_claim(struct process_table *table,
				      const struct followed_process *process);
void families_forget_gone(struct process_table *table);
void families_free(struct process_table *table);
