/* Owns a recording: follows processes, and turns what BPF counts into one profile per window. */
#pragma once

#include "processes/health.h"
#include "injection/marking_progress.h"
#include "target/scope.h"
#include "tracing/tracer.h"
#include "triggers/triggers.h"

#include <sys/types.h>

#define RECORDER_DEFAULT_OPTIONS                                                                   \
	{                                                                                          \
		.sample_hz = 99, .max_stacks = 16384, .max_threads = 8192                          \
	}

struct recorder;

struct recorder_options {
	struct flight_options flight;
	const struct trace_options *trace; /* NULL to sample */
	uint32_t sample_hz;
	uint32_t max_stacks; /* counters that the kernel holds between two drains */
	uint32_t max_threads;
	bool follows_tasks;  /* asyncio's */
	bool marks_requests; /* it needs a history */
	bool samples_memory;
	bool has_native_frames;
	bool has_kernel_frames;
	const struct scope *scope; /* for recorder_watch_scope(), or NULL */
	/* It looks around less often, spends little on brief processes, and forgets old stacks. */
	bool runs_for_long;
};

/* Whether the hook goes into the processes, other than for a trace. */
static inline bool recorder_options_mark(const struct recorder_options *options)
{
	return options->marks_requests || options->samples_memory;
}

enum recorder_event {
	RECORDER_DEADLINE,
	RECORDER_FD_READABLE,
	RECORDER_TARGETS_ENDED,
	RECORDER_INCIDENT,  /* recorder_take_incident() has one */
	RECORDER_MUST_STOP, /* to go on would harm a target; a note says why */
};

struct recorder_progress {
	uint64_t elapsed_ns;
	uint64_t sample_cnt;
	uint32_t live_process_cnt;
	uint32_t live_thread_cnt;
	bool saw_python;
	struct trace_progress trace;
	struct marking_progress marking;
};

struct recorder *recorder_new(const struct recorder_options *options, struct failure *failure);
void recorder_free(struct recorder *recorder);

/* Follows a running process and its descendants, at least one of which must be Python. */
bool recorder_attach(struct recorder *recorder, pid_t pid, struct failure *failure);
/*
 * Follows a child of pitviper from its exec on. program_path, which may be NULL, is what it will
 * run: a Python that can't be read is refused now, and one with GC probes has them from the start.
 */
bool recorder_await_launch(struct recorder *recorder, pid_t pid, const char *program_path,
			   struct failure *failure);

/* Follows the Python processes in the options' scope, now and from now on. */
bool recorder_watch_scope(struct recorder *recorder, struct failure *failure);

/* Completes a new folder of the hook's, and listens to the library in it. */
bool recorder_attach_hook(struct recorder *recorder, const struct hook_folder *folder,
			  struct failure *failure);
/* Call it when all the targets are in. A process that turns up later has started since. */
void recorder_begin(struct recorder *recorder);

/* Whether it can still use CAP_SYS_ADMIN, now that its programs are attached. */
bool recorder_needs_admin(const struct recorder *recorder);

/* Calls a function, or with NULL none, with each note from now on, such as a refused Python. */
void recorder_watch_notes(struct recorder *recorder, void (*on_note)(const char *note));

/* Records until one of the events. The deadline is on monotonic_ns(); fd may be -1. */
enum recorder_event recorder_run(struct recorder *recorder, uint64_t deadline_ns, int fd);
struct recorder_progress recorder_progress(const struct recorder *recorder);
/* Its list is the recorder's, and lasts until that next runs or closes a window. */
struct recorder_health recorder_health(const struct recorder *recorder);
/*
 * Ends the window, and begins the next at the same instant. The profile is the caller's. It is raw,
 * so windows add up exactly.
 */
struct profile *recorder_close_window(struct recorder *recorder);
/* When tracing: closes a window, and returns a copy of all so far, for the caller to free. */
struct profile *recorder_copy_trace_so_far(struct recorder *recorder);
/* Stops, and returns the last window, or all of a trace. Nothing is recorded after it. */
struct profile *recorder_finish(struct recorder *recorder);

/*
 * Returns a stretch of the history with its timeline, for the caller to free, and changes nothing
 * in the window. The times are on monotonic_ns(). It is cut to what is kept, and ends by now.
 */
struct profile *recorder_recall(struct recorder *recorder, uint64_t from_ns, uint64_t to_ns);
/* Calls a function with one line about each firing as it happens, unless that is suppressed. */
void recorder_watch_firings(struct recorder *recorder, void (*on_firing)(const char *text));
/*
 * Returns the profile of an incident whose time is up, or NULL. It has that process alone. With
 * `is_last`, which is for before recorder_finish(), none is left waiting for its time.
 */
struct profile *recorder_take_incident(struct recorder *recorder, bool is_last);
/* The index is that in the options' list. */
struct trigger_counts recorder_count_firings(const struct recorder *recorder, size_t trigger);
