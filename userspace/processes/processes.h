/* Keeps the process table in step with BPF's slots, and finds the Python processes of a scope. */
#pragma once

#include "processes/health.h"
#include "processes/process_table.h"

struct process_tracker *processes_new(struct recording_env *env, bool uses_gc_probes);
void processes_free(struct process_tracker *tracker);
struct process_table *processes_table(const struct process_tracker *tracker);

/* Takes the interpreter over, which may be NULL. *out is NULL if the process has gone. */
bool processes_adopt(struct process_tracker *tracker, pid_t pid, struct interpreter *interpreter,
		     bool awaits_exec, struct followed_process **out, struct failure *failure);
/* Takes in the starts, execs and exits of processes and threads. */
void processes_update(struct process_tracker *tracker);
/* Gives an interpreter to the process with that image, or with 0 to all, if it was left without. */
void processes_open(struct process_tracker *tracker, uint64_t image_id);
/* Whether an exec made that image from a file that has been a Python in some process. */
bool process_runs_seen_python(const struct process_tracker *tracker,
			      const struct followed_process *process, uint64_t image_id);
/* `function_cnt` is how many functions are known: new ones may come from a new sys.path. */
void processes_tick(struct process_tracker *tracker, uint32_t function_cnt);
void processes_learn_settings(struct process_tracker *tracker, bool closes_window);
/* With `all`, every thread; otherwise those that are due. */
void threads_read_names(struct process_tracker *tracker, bool all);
void process_attach_gc_probes(struct process_tracker *tracker, struct followed_process *process,
			      int binary_fd, bool from_start);
/* For one that is ending. Between these two, features can still read its slot. */
void process_keep_last_name(struct followed_process *process);
void process_retire(struct process_tracker *tracker, struct followed_process *process);
/* Once the old counters have been drained. */
void processes_cut(struct process_tracker *tracker, uint64_t cut_ns);
/* Keeps only what the next window can still count, and what has ended since history_start_ns. */
void processes_forget_ended(struct process_tracker *tracker, uint64_t history_start_ns);

void discovery_offer(struct process_tracker *tracker, const struct candidate_record *record);
/* Both begin a round, in which each Python that is returned must be adopted and then reported. */
bool discovery_start(struct process_tracker *tracker, struct failure *failure);
void discovery_look(struct process_tracker *tracker);
struct interpreter *discovery_next_python(struct process_tracker *tracker);
/* `failure` is NULL unless the adoption failed. */
void discovery_report_adoption(struct process_tracker *tracker, struct followed_process *process,
			       const struct failure *failure);
/* How many processes have ended before they could be examined, since the last call. */
uint64_t discovery_take_missed_cnt(struct process_tracker *tracker);

/* The CPU time of processes that are not followed. This ends their window. */
void programs_export(struct process_tracker *tracker, struct profile *profile);
uint32_t programs_add_node(struct profile *profile, const char *comm);
