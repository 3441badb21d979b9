/* Starts a command in two steps, so that recording is in place before its first instruction. */
#pragma once

#include "target/invoker.h"

#include <limits.h>
#include <signal.h>

struct launch {
	pid_t pid;
	int gate_fd;
	char program_path[PATH_MAX];
	/* The program itself, or for a script the one that its #! line names. It may be empty. */
	char interpreter_path[PATH_MAX];
};

struct launch_options {
	char *const *argv;
	const char *python_path_entry;	     /* goes before PYTHONPATH; may be NULL */
	const char *const *secret_variables; /* are left out; ends with NULL, or is NULL */
	bool stdout_to_stderr;
	/* If set, it leaves the terminal: what it would print there goes to this descriptor. */
	const int *detached_output_fd;
};

/* Returns a path for the caller to free, or NULL. search_path is like PATH, or NULL. */
char *launch_find_program(const char *name, const char *search_path);

/*
 * Forks a child that finds the program and waits. The child exits without running anything if
 * pitviper dies first. Call it before pitviper has a second thread.
 */
bool launch_prepare(struct launch *launch, const struct launch_options *options,
		    struct failure *failure);
/* Lets it exec, and waits until it has. After a failure, call launch_abandon(). */
bool launch_release(struct launch *launch, struct failure *failure);
void launch_abandon(struct launch *launch);
bool launch_has_exited(const struct launch *launch);
/* Waits for it, and returns the exit status as a shell would give it. */
int launch_reap(const struct launch *launch);
