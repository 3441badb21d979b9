/* What record, trace and top share: a session, and the capture that it leaves. */
#pragma once

#include "cli/destination.h"
#include "cli/options.h"
#include "cli/session.h"

#define MAX_CAPACITY (1U << 22)
#define MAX_SAMPLE_HZ 10000

/* clang-format off */
#define PID_OPTION(plan)                                                                           \
	{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids, &(plan)->pids }
#define SCOPE_OPTIONS(plan) SCOPE_REQUEST_OPTIONS(&(plan)->scope)
#define DURATION_OPTION(plan)                                                                      \
	{ 'd', "duration", "TIME", "such as 30s (default: until exit or Ctrl-C)", read_duration,   \
	  &(plan)->duration_ns }
#define FREQUENCY_OPTION(plan)                                                                     \
	{ 'F', "frequency", "HZ", "CPU samples per second (default 99)", read_number,              \
	  &(plan)->recorder.sample_hz, 1, MAX_SAMPLE_HZ }
#define TASKS_OPTION(plan)                                                                         \
	{ 0, "tasks", NULL, "follow asyncio's tasks too", read_flag,                               \
	  &(plan)->recorder.follows_tasks }
#define HOOK_OPTIONS(plan)                                                                          \
	{ 0, "requests", NULL, "count and time each request; the hook goes in for that", read_flag,\
	  &(plan)->recorder.marks_requests },                                                      \
	{ 0, "memory", NULL, "sample allocations too; the hook goes in for that", read_flag,       \
	  &(plan)->recorder.samples_memory }
#define NATIVE_OPTIONS(options)                                                                    \
	{ 0, "native", NULL, "add C, C++, Rust and Cython frames", read_flag,                      \
	  &(options)->has_native_frames },                                                         \
	{ 0, "kernel", NULL, "add the kernel's frames", read_flag, &(options)->has_kernel_frames }
#define MAX_STACKS_OPTION(plan)                                                                    \
	{ 0, "max-stacks", "N", "counters that the kernel holds at once (default 16384)",          \
	  read_number, &(plan)->recorder.max_stacks, 16, MAX_CAPACITY }
#define OUTPUT_OPTION(path)                                                                        \
	{ 'o', "output", "FILE", "the capture (default pitviper-DATE-TIME.pvp)", read_text, path }
#define MAX_THREADS_OPTION(plan)                                                                   \
	{ 0, "max-threads", "N", "threads followed at once (default 8192)", read_number,           \
	  &(plan)->recorder.max_threads, 1, MAX_CAPACITY }
/* clang-format on */

/* `words` is the command to launch, if any. Fails unless the plan then has one kind of target. */
bool recording_choose_target(struct session_plan *plan, const struct operands *words,
			     struct failure *failure);
void recording_add_command_line(struct profile *profile);
/* Fails if the capture would go to a terminal. given_path may be NULL. */
bool recording_check_path(const char *given_path, struct failure *failure);
/* As destination_save(). */
bool recording_save(struct profile *profile, struct destination *destination, const char *fault);
/* For a trace, it also fails if no call was traced. */
bool recording_check_python_was_seen(const struct session *session, struct failure *failure);
/* Ends the session, and returns the exit status. */
int recording_end(struct session *session, bool has_worked);
