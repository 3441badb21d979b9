/*
 * A recording's one store of functions and stacks: Python's, tasks' and native ones. BPF sends most
 * of them. The store reads the rest itself, from threads that are off their CPU.
 */
#pragma once

#include "cpython/asyncio.h"
#include "processes/process_table.h"
#include "stacks/task_stacks.h"

struct stack_store;

struct stack_store *stacks_new(struct process_table *table, bool has_native_frames,
			       bool has_kernel_frames);
void stacks_free(struct stack_store *store);
struct catalog *stacks_catalog(struct stack_store *store);
/* For every walk from userspace, which leaves its result there. */
struct walk *stacks_walk(const struct stack_store *store);

/* After each update of the process table. */
void stacks_follow_processes(struct stack_store *store);
/* Opens the libraries that processes have loaded, while those live. */
void stacks_look(struct stack_store *store);
void stacks_note_exit(struct stack_store *store, const struct followed_process *process);
/* At each cut. `history_ns` is how long the flight recorder may still ask for a stack. */
void stacks_tidy(struct stack_store *store, uint64_t history_ns);
/* Drops its data about what the process table has forgotten. */
void stacks_prune(struct stack_store *store);

/* Returns NULL for a record that only adds lines. Otherwise, follow it with the second. */
struct py_code *stacks_take_code(struct stack_store *store, const struct code_record *record,
				 size_t size);
void stacks_complete_code(struct stack_store *store, const struct code_record *record,
			  struct py_code *code);
void stacks_take_stack(struct stack_store *store, const struct stack_record *record);
void stacks_take_native(struct stack_store *store, const struct native_record *record);
void stacks_take_labels(struct stack_store *store, const struct label_record *record);
/* Keeps the stack in the walk, with its names, and returns its id. */
uint64_t stacks_keep_walked(struct stack_store *store);
/* Likewise for the walk's labels, if it has any. Returns the id of that stack with those. */
uint64_t stacks_keep_labels(struct stack_store *store, uint64_t stack_id);
/* What BPF counted under may be an alias. */
uint64_t stacks_resolve(const struct stack_store *store, uint64_t stack_id);

/* For any id that time is counted under. */
enum wait_purpose stacks_wait_purpose(const struct stack_store *store, uint64_t stack_id);

/* As a window closes: if the store is evicting, mark each stack that is in use, and then evict. */
bool stacks_are_evicting(const struct stack_store *store);
void stacks_mark_used(void *context, uint64_t stack_id);
void stacks_evict_unused(struct stack_store *store);

/* Reads the stack of each wait that is open, unless it has done so before. */
void blocked_threads_read(struct stack_store *store);
/* Likewise for one thread's wait that began then. Returns its stack's id, or 0 if it has ended. */
uint64_t blocked_threads_read_one(struct stack_store *store, struct followed_thread *thread,
				  uint64_t left_ns);
/* Does that once in each period, where BPF can't walk waits. */
void blocked_threads_poll(struct stack_store *store);
/* Reads those of a process just adopted, which may be NULL, after finding its thread states. */
void blocked_threads_adopt(struct stack_store *store, const struct followed_process *process);
void blocked_threads_walk(struct stack_store *store, const struct followed_thread *thread,
			  const struct interpreter *interpreter);
/* The stack of the wait that it was in when it was adopted, or 0. */
uint64_t blocked_threads_first_stack_id(const struct stack_store *store,
					const struct followed_thread *thread);

/* Its interpreter is NULL until one of the next two has been called for the present one. */
struct py_asyncio *tasks_of(struct stack_store *store, const struct followed_process *process);
/* Readies the walk alone, whether or not tasks are followed. The process must be Python. */
void tasks_enter_walk(struct stack_store *store, struct followed_process *process);
/* Whether BPF needs to be told of its tasks, to find the endpoints that they work for. */
bool tasks_are_awaited(const struct followed_process *process);
/* Readies the walk and BPF for a process's tasks. Returns false if it has no interpreter. */
bool tasks_enter(struct stack_store *store, struct followed_process *process);
