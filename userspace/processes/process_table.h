/*
 * The processes and threads that a recording follows. One that has ended stays until no window,
 * history or incident needs it. A feature keeps its own data about them in a side table.
 */
#pragma once

#include "cpython/import_roots.h"
#include "processes/recording_env.h"
#include "target/labels.h"
#include "util/side_table.h"

struct followed_process {
	uint64_t id;
	struct process_slot *slot; /* NULL once it has ended */
	pid_t pid;
	uint64_t ancestor_id; /* of the first that is followed, which may be itself */
	uint64_t start_time_ns;
	uint64_t first_seen_ns;
	char *command;
	uint64_t title_due_ns; /* when a forked process's command is next read */
	char comm[COMM_SZ + 1];
	struct labels labels;
	uint64_t named_image_id; /* the one that its command is of */
	uint64_t labelled_image_id;
	uint64_t cgroups_id; /* those that its labels are of */
	bool was_put_off;    /* it waits to be examined */
	bool has_left_scope;
	uint64_t outside_since_ns; /* the cut from which its time doesn't count; 0 while it does */
	uint64_t sample_cnt;	   /* of its live threads, at the last tick */
	uint64_t earlier_sample_cnt;
	uint64_t sample_cnt_at_settings; /* plus one, once they have been learnt */
	char python[sizeof(((struct py_binary *)0)->version)];

	/* What was true of it when it was last examined. */
	uint64_t image_id;
	uint64_t code_pages;
	struct interpreter *interpreter;
	bool known_not_python;
	uint32_t examination_cnt; /* each one replaces the interpreter */
	uint32_t examined_in_tick_cnt;

	uint64_t ended_cpu_ns; /* of its threads that have ended */
	uint32_t pin_cnt;      /* while it has pins, it and its threads are not forgotten */

	bool is_target;	     /* attached to or launched, and not started by one that was */
	bool wants_settings; /* its sys.path, and whether its JIT is on */
	bool ending;
	struct python_attachment *gc_attachment;
	enum gc_source gc_source;
};

struct followed_thread {
	uint64_t id;
	struct followed_process *process;
	struct thread_slot *slot; /* a copy of its own once it has ended */
	bool ended;
	bool fully_counted; /* it has ended, and the ledger has all its time */

	char *name;
	uint64_t name_image_id;
	uint32_t name_try_cnt;
	uint64_t name_due_ns;
	uint64_t activity_at_naming;
	uint64_t sample_cnt_at_naming;
	bool ran_python_at_naming;
	bool is_retired; /* fully counted in the closed windows, and kept only for the history */
};

/* Processes that run the same code: a service's, or a target and what it has started. */
struct process_family {
	uint64_t key;
	struct import_roots roots;
	struct table commands_with_settings; /* hashes of those whose sys.path has been read */
};

struct thread_by_id {
	uint64_t key;
	struct followed_thread *thread;
};

struct process_table {
	struct recording_env *env;
	struct followed_process **process_in_slot;
	struct followed_thread **thread_in_slot;
	VEC(struct followed_process *) processes; /* live or ended */
	struct table process_ids;		  /* a set of theirs */
	struct table threads;			  /* live or ended, as struct thread_by_id */
	struct table families;			  /* of struct process_family */
	uint32_t live_process_cnt;
	uint32_t live_thread_cnt;
	uint64_t ended_sample_cnt;
	bool saw_python;
	bool needs_cut; /* a process has left the scope or come back */
};

#define for_each_in_slots(item, slots, count)                                                      \
	for (__typeof__(*(slots)) *at_##item = (slots), item; at_##item < (slots) + (count);       \
	     at_##item++)                                                                          \
		if (((item) = *at_##item))
#define for_each_live_process(process, table)                                                      \
	for_each_in_slots(process, (table)->process_in_slot,                                       \
			  probe_process_slot_cnt((table)->env->probe))
#define for_each_live_thread(thread, table)                                                        \
	for_each_in_slots(thread, (table)->thread_in_slot,                                         \
			  probe_thread_slot_cnt((table)->env->probe))

/* These return NULL if there is none. The first two find only live processes. */
struct followed_process *process_by_pid(const struct process_table *table, pid_t pid);
struct followed_process *process_by_id(const struct process_table *table, uint64_t id);
struct followed_thread *thread_by_id(const struct process_table *table, uint64_t id);
/* NULL unless there is a process, and it still runs the interpreter that was found in it. */
struct interpreter *process_interpreter(const struct followed_process *process);

/* Its family's, or NULL. A trace is all one family, so there the process may be NULL. */
const struct import_roots *process_import_roots(const struct process_table *table,
						const struct followed_process *process);

/* A consistent copy of a thread's clock, or of what it was at the cut that began `epoch`. */
void thread_read_clock(const struct followed_thread *thread, const uint32_t *epoch,
		       struct thread_clock *out);
void thread_read_slot(const struct followed_thread *thread, struct thread_slot *out);
/* For the caller to free. */
char *thread_name(const struct followed_thread *thread);
