/* Gets the hook or CPython's probes into each process, and turns BPF's call tree into profiles. */
#pragma once

#include "profile/profile.h"
#include "target/hook_folder.h"

struct catalog_export;
struct followed_process;
struct followed_thread;
struct process_tracker;
struct py_binary;
struct py_code;
struct stack_store;
struct tick_clock;
struct tracer;

struct trace_options {
	bool uses_hook; /* otherwise CPython's own probes */
	bool traces_builtins;
	bool starts_paused;
	uint32_t max_nodes;
	uint32_t max_segments; /* of the timeline; 0 for none */
};

struct trace_progress {
	uint32_t traced_process_cnt;
	uint32_t invited_process_cnt; /* that have not loaded the hook yet */
	bool has_missed_calls;
	bool has_traced;
	bool has_sampled_times;
	const char *refusal; /* why the first process that can't be traced can't; or NULL */
};

/* How far a trace has covered a process, at any time so far. */
struct trace_coverage {
	bool was_traced;
	bool was_paused;
	bool has_sampled_times;
};

/* The clock must have been started some milliseconds before. */
struct tracer *tracer_new(const struct trace_options *options, bool follows_tasks,
			  const struct tick_clock *clock, struct process_tracker *tracker,
			  struct stack_store *store, struct failure *failure);
void tracer_free(struct tracer *tracer);
/* Completes a new folder of the hook's, and listens to the library in it. */
bool tracer_attach_hook(struct tracer *tracer, const struct hook_folder *folder,
			struct failure *failure);
/* Attaches CPython's own probes. If that fails, the progress has a refusal. */
bool probe_feed_attach(struct tracer *tracer, struct followed_process *process,
		       const struct py_binary *binary, int binary_fd);
/* A process that turns up after this has had a head start. */
void tracer_begin(struct tracer *tracer);

/* Readable when tracer_look() has work. It may be -1. */
int tracer_news_fd(const struct tracer *tracer);
void tracer_look(struct tracer *tracer, bool ticks);
void probe_feed_check_code(struct tracer *tracer, const struct py_code *code);
/* While the process still has its slot. */
void tracer_note_exit(struct tracer *tracer, struct followed_process *process);
bool tracer_must_stop(const struct tracer *tracer);
struct trace_progress tracer_progress(const struct tracer *tracer);

/* To close a window: cut, wait for the replay, update the process table, and collect. */
void tracer_await_replay(const struct tracer *tracer);
void tracer_collect(struct tracer *tracer);
struct trace_coverage tracer_coverage(const struct tracer *tracer,
				      const struct followed_process *process);
bool tracer_has_calls(const struct tracer *tracer, const struct followed_thread *thread);
/* For each thread that the window's profile has, with its index there. */
void tracer_export_thread(struct tracer *tracer, const struct followed_thread *thread,
			  struct profile *profile, uint32_t index);
/* Adds the window's calls. `sampled_overhead_ns` is what samples found inside the probes. */
void call_export(struct tracer *tracer, struct profile *profile, struct catalog_export *catalog,
		 uint64_t sampled_overhead_ns);
void gaps_add_to_profile(struct tracer *tracer, struct profile *profile);
/* Once the process table has forgotten what has ended. */
void tracer_end_window(struct tracer *tracer);
/* Takes a closed window over, and returns all of the trace so far, which stays the tracer's. */
const struct profile *tracer_add_window(struct tracer *tracer, struct profile *window);

/* Whether a hook waits for save() or clear(). If so, add a window, and then answer. */
bool tracer_take_request(struct tracer *tracer);
void tracer_answer_request(struct tracer *tracer);

/* Stop, add the last window, and finish, which hands over the whole trace. */
void tracer_stop(struct tracer *tracer);
struct profile *tracer_finish(struct tracer *tracer);
