/* Shared by the files of this folder only. */
#pragma once

#include "cpython/asyncio.h"
#include "cpython/remote_script.h"
#include "cpython/walker.h"
#include "probe/python_probes.h"
#include "recorder/call_ledger.h"
#include "recorder/catalog.h"
#include "recorder/code_map.h"
#include "recorder/recorder.h"
#include "sampling/thread_tally.h"
#include "target/labels.h"
#include "util/alloc.h"

#define NEVER_NS UINT64_MAX
/* How often the recorder looks around when nothing asks for it. */
#define TICK_NS NS_PER_S
/* Probes take long to remove, so a child gets them only once it looks like staying. */
#define GC_PROBES_CHILD_AGE_NS (500 * NS_PER_MS)

/* A request to a running process to load the hook. */
struct invitation {
	enum script_route route; /* ROUTE_NONE until it is sent */
	const struct hook_folder *folder;
	uint64_t due_ns;
	bool is_open;
	bool uses_signal;
	bool has_judged_call; /* in which the main thread sleeps */
};

/* How far tracing has got with a process's present image. */
struct traced_image {
	uint64_t image_id;
	bool predates_trace;
	bool is_python;
	bool is_checked;
	bool is_fed;
	bool is_refused;
	enum hook_phase seen_phase;
	struct invitation invitation;
};

struct followed_process {
	uint64_t id;
	struct process_slot *slot; /* NULL once it has ended */
	pid_t pid;
	uint64_t start_time_ns;
	uint64_t first_seen_ns;
	char *command;
	char comm[COMM_SZ + 1];
	struct labels labels;
	uint64_t labelled_image_id;
	uint64_t cgroups_id; /* as BPF last offered it */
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
	uint32_t examined_in_tick_cnt;

	uint64_t ended_cpu_ns;	       /* of its threads that have ended */
	struct cpu_watch *cpu_watches; /* one for each trigger, or NULL */

	bool is_target;	     /* attached to or launched, and not started by one that was */
	bool wants_settings; /* its sys.path, and whether its JIT is on */
	bool ending;
	struct python_attachment *gc_attachment;
	enum gc_source gc_source;

	struct py_asyncio asyncio; /* its interpreter is NULL until tasks_enter() */
	struct table loops;	   /* the task sampler's */

	struct code_map code_map;

	struct traced_image trace;
	struct python_attachment *function_attachment;
	uint32_t trace_gaps; /* a bit for each enum trace_gap that it has had */
	bool was_traced;
	bool was_paused;
	bool has_sampled_times;
};

struct thread_events {
	uint64_t switch_cnt;
	struct gc_pauses gc_pauses[GC_GENERATION_SLOTS];
};

/* How far the triggers have got with a thread's latest episode of one kind. */
struct judged_episode {
	uint64_t start_ns;
	uint32_t settled_triggers; /* a bit for each that has fired, or never will */
};

/* One step of a task, as far as it was seen. */
struct seen_step {
	uint64_t version; /* of its thread's context, which every step raises */
	uint64_t since_ns;
	uint64_t until_ns;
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
	bool is_checked_for_hook;
	uint64_t first_stack_id; /* of the wait that it was in when it was adopted */

	struct thread_tally tally;
	uint64_t counted_switch_cnt;

	struct judged_episode episodes[EPISODE_KIND_CNT];
	uint64_t loopless_start_ns; /* of a stall that is none, as no loop ran during some of it */
	struct seen_step step;

	bool is_retired; /* fully counted in the closed windows, and kept only for the history */

	/* In the open window. */
	struct thread_events events;
	struct thread_calls calls;
	bool in_profile;
	uint32_t profile_index;
};

struct thread_by_id {
	uint64_t key;
	struct followed_thread *thread;
};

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

struct candidate {
	pid_t key;
	uint64_t cgroups_id; /* 0 if it is not known */
	uint64_t offered_ns;
	bool is_busy;
	bool was_put_off;
};

struct discovery {
	struct table candidates;
	uint64_t next_scan_ns;
	/* Beyond a burst of this, only processes that are busy or have lasted are examined. */
	uint64_t debt_ns;
	uint64_t repaid_at_ns;
	struct interpreter *found; /* for the process that is being adopted */
	struct table programs;	   /* of the open window */
	struct table program_cgroups;
	struct table member_cgroups; /* the ids that processes in the scope had */
	uint64_t counted_unnamed_cnt;
	uint64_t missed_cnt; /* processes of the open window that ended before they were examined */
};

struct health {
	__typeof__(((struct recorder_health *)0)->unread) unread;
	VEC(uint64_t) unread_start_ticks; /* beside those */
	struct table told_commands;
	uint64_t told_since_ns;
	uint64_t cpu_change_cnt;
	uint64_t kernel_memory_bytes;
};

struct recorder {
	struct discovery discovery;
	struct health health;
	bool needs_cut;
	uint64_t next_poll_ns;	 /* of blocked threads */
	uint32_t kept_entry_cnt; /* in the catalog, when it last forgot */
	bool is_forgetting;	 /* BPF is sending again all that is still in use */
	struct recorder_options options;
	struct probe *probe;
	struct probe_shared shared;
	struct python_probes *python_probes;
	bool gc_probes_refused;
	struct py_binary_cache binaries;
	struct walk *walk;
	struct glance *glance;
	struct tracer *tracer; /* NULL when sampling */
	struct native *native; /* NULL with neither native nor kernel frames */
	struct alarms *alarms; /* NULL with no triggers */

	struct followed_process **process_in_slot;
	struct followed_thread **thread_in_slot;
	VEC(struct followed_process *) processes; /* those of the open window */
	struct table threads;			  /* likewise, as struct thread_by_id */
	uint32_t live_process_cnt;
	uint32_t live_thread_cnt;
	uint64_t ended_sample_cnt;
	bool saw_python;

	struct catalog catalog;
	struct table task_stacks;
	struct task_sampler task_sampler;
	struct import_roots roots;
	uint32_t function_cnt_at_roots;
	struct ledger ledger;
	VEC(struct history_entry) drained_history; /* for a timeline: of the open window */
	uint64_t sampled_overhead_ns;		   /* of the window, inside the function probes */
	struct string_pool notes;
	struct string_pool window_notes;
	void (*on_note)(const char *note);
	uint64_t counted_losses[KERNEL_LOSS_CNT];

	uint64_t start_ns;
	uint64_t window_start_ns;
	uint64_t window_start_unix_ns;
	uint64_t last_cut_ns;
	uint64_t history_floor_ns; /* threads that ended before it have had to be forgotten */
	uint64_t last_look_ns;
	uint64_t next_tick_ns;
	uint64_t next_look_ns;
};

void recorder_note(struct recorder *recorder, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* For the open window alone. It is announced only with `is_news`. */
void recorder_note_in_window(struct recorder *recorder, bool is_news, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline void recorder_look_again_at(struct recorder *recorder, uint64_t at_ns)
{
	recorder->next_look_ns = min_u64(recorder->next_look_ns, at_ns);
}

static inline bool recorder_samples_tasks(const struct recorder *recorder)
{
	return recorder->options.follows_tasks && !recorder->tracer;
}

static inline uint64_t recorder_period_ns(const struct recorder *recorder)
{
	return NS_PER_S / recorder->options.sample_hz;
}

/* recorder.c: catches up with the slots and the ring buffer. */
void recorder_look(struct recorder *recorder);

/* recorder.c: keeps the stack in the walk, with its names, and returns its id. */
uint64_t recorder_keep_walked_stack(struct recorder *recorder);

/* targets.c */
void recorder_start_window(struct recorder *recorder);
/* Takes the interpreter over, which may be NULL. *out is NULL if the process has gone. */
bool targets_adopt(struct recorder *recorder, pid_t pid, struct interpreter *interpreter,
		   bool awaits_exec, struct followed_process **out, struct failure *failure);

/* discovery.c */
void discovery_offer(struct recorder *recorder, const struct candidate_record *record);
/* Whether a long recording should look at once all the same. */
bool discovery_is_hurried(const struct recorder *recorder);
void discovery_look(struct recorder *recorder);
/* Those that were put off and have ended are a loss of the window that closes. */
void discovery_count_gone(struct recorder *recorder);
/* Whether a process that was first seen then may be examined now. */
bool discovery_may_examine(const struct recorder *recorder, uint64_t seen_ns, bool is_busy);
void discovery_charge(struct recorder *recorder, uint64_t start_cpu_ns);

/* programs.c: the CPU time of processes that are not followed. */
void programs_init(struct recorder *recorder);
/* While it lives: by the next cut, a brief process has gone. */
void programs_learn_cgroups(struct recorder *recorder, pid_t pid, uint64_t cgroups_id);
void programs_cut(struct recorder *recorder);
void programs_export(struct recorder *recorder, struct profile *profile);
void programs_end_window(struct recorder *recorder);
void programs_free(struct recorder *recorder);
uint32_t programs_add_node(struct profile *profile, const char *comm);

/* health.c */
void health_note_unread(struct recorder *recorder, pid_t pid, const char *reason);
void health_check(struct recorder *recorder, bool closes_window);
void health_free(struct recorder *recorder);

/* stack_eviction.c: call it when the window's profile is built, before its ledger is cleared. */
void stacks_evict_unused(struct recorder *recorder);

/* processes.c */
struct followed_process *processes_find(const struct recorder *recorder, pid_t pid);
/* Reads its labels again, and whether it is still in the scope. */
void process_read_labels(struct recorder *recorder, struct followed_process *process);
void processes_update(struct recorder *recorder);
void processes_retire_ended(struct recorder *recorder);
void processes_tick(struct recorder *recorder);
void processes_learn_settings(struct recorder *recorder, bool closes_window);
void process_free(struct recorder *recorder, struct followed_process *process);
/* NULL unless there is a process, and it still runs the interpreter that was found in it. */
struct interpreter *process_interpreter(const struct followed_process *process);

/* process_probes.c */
/* For a process whose interpreter has just been found. */
void process_renew_gc_probes(struct recorder *recorder, struct followed_process *process);
/* At each tick, for one that has an interpreter. */
void process_tend_gc_probes(struct recorder *recorder, struct followed_process *process);
void process_attach_gc_probes(struct recorder *recorder, struct followed_process *process,
			      int binary_fd, bool from_start);
void process_detach_function_probes(struct recorder *recorder, struct followed_process *process);
void process_detach_probes(struct recorder *recorder, struct followed_process *process);

/* threads.c */
void threads_update(struct recorder *recorder);
/* With `all`, every thread; otherwise those that are due. */
void threads_read_names(struct recorder *recorder, bool all);
/* A consistent copy of a thread's clock, or of what it was at the cut that began `epoch`. */
void thread_read_clock(const struct followed_thread *thread, const uint32_t *epoch,
		       struct thread_clock *out);
void thread_read_slot(const struct followed_thread *thread, struct thread_slot *out);
/* For the caller to free. */
char *thread_name(const struct followed_thread *thread);
void thread_free(struct followed_thread *thread);

/* blocked_threads.c: reads the stack of each wait that is open, unless it has done so before. */
void blocked_threads_read(struct recorder *recorder);
/* Does that once in each period, where BPF can't walk waits. */
void blocked_threads_poll(struct recorder *recorder);
/* Reads those of a process just adopted, which may be NULL, after finding its thread states. */
void blocked_threads_adopt(struct recorder *recorder, const struct followed_process *process);
/* Walks a thread from here, and leaves the result in recorder->walk. */
void blocked_threads_walk(struct recorder *recorder, const struct followed_thread *thread,
			  const struct interpreter *interpreter);

/* task_sampler.c */
/* Readies the walk alone, whether or not tasks are followed. The process must be Python. */
void tasks_enter_walk(struct recorder *recorder, struct followed_process *process);
/* Readies the walk and BPF for a process's tasks. Returns false if they are not followed. */
bool tasks_enter(struct recorder *recorder, struct followed_process *process);
void tasks_forget(struct followed_process *process);
/* Samples suspended tasks if that is due, or with `now` anyway. */
void tasks_sample(struct recorder *recorder, bool now);

/* cut.c: moves everything up to this instant into the ledger. */
void cut_counters(struct recorder *recorder);

/* window.c: turns the ledger into a profile. */
struct profile *window_build_profile(struct recorder *recorder);
