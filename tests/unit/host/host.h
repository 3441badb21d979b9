/*
 * A scripted host, for the whole recorder to run on.
 *
 * The linker puts it in the place of all that the recorder learns from outside: the clock
 * (clock.c), /proc and the targets' memory (proc.c), and BPF (kernel.c). Time passes only while the
 * recorder waits, in steps of a millisecond, so a test compares exact figures, and an hour takes
 * seconds.
 */
#pragma once

#include "../fake_interpreter.h"
#include "target/proc.h"

/* Declares its stand-in, which must then have the same type. */
#define REPLACES(name) __typeof__(name) __wrap_##name

#define HOST_START_NS (1000 * NS_PER_S)
#define HOST_STEP_NS NS_PER_MS
/* What one search for an interpreter takes of the recorder's CPU time. */
#define HOST_EXAMINATION_NS (500 * NS_PER_US)

/* A process has one thread. Its times are milliseconds since the recording began. */
struct host_process {
	pid_t pid;
	uint64_t program_id;
	bool is_python; /* then its stack is FAKE_STACK */
	const char *service;
	const char *cgroup;
	uint64_t start_ms; /* 0 for one that was there before */
	uint64_t end_ms;   /* 0 for never */
	/* It runs and sleeps in turn. */
	uint64_t run_ms;
	uint64_t sleep_ms;
	uint64_t move_ms; /* to later_cgroup, if there is one */
	const char *later_cgroup;
	uint32_t exit_signal;
};

struct host {
	VEC(struct host_process) processes;
	struct fake_interpreter *interpreter;
	uint64_t now_ns;
	/* What the recorder has cost. */
	uint64_t look_cnt;
	uint64_t examination_cnt;
	uint64_t opening_cnt;
};

extern struct host host;

/* These are cmocka's setup and teardown. */
int host_begin(void **state);
int host_end(void **state);

static inline uint64_t host_ms(void)
{
	return (host.now_ns - HOST_START_NS) / NS_PER_MS;
}

static inline bool host_is_alive(const struct host_process *process)
{
	return process->start_ms <= host_ms() && (!process->end_ms || host_ms() < process->end_ms);
}

static inline const char *host_cgroup_of(const struct host_process *process)
{
	return process->later_cgroup && host_ms() >= process->move_ms ? process->later_cgroup
								      : process->cgroup ?: "/";
}

/* proc.c. The first returns NULL unless it is alive. */
struct host_process *host_find(pid_t pid);
/* Its arguments, and then its environment. */
struct proc_words host_words_of(const struct host_process *process, size_t *out_arguments_sz);

/* kernel.c: plays the present millisecond. Returns whether BPF has asked for the recorder. */
bool kernel_step(void);
