/* Starts a command in two steps, so that recording is in place before its first instruction. */
#pragma once

#include "target/invoker.h"

#include <signal.h>

struct launch {
	pid_t pid;
	int gate_fd;
};

struct launch_options {
	const char *program_path;
	char *const *argv;
	const struct invoker *invoker;
	const sigset_t *signal_mask;
	const char *python_path_entry; /* goes before PYTHONPATH; may be NULL */
	bool stdout_to_stderr;
	/* If set, it leaves the terminal: what it would print there goes to this descriptor. */
	const int *detached_output_fd;
};

/* These return a path for the caller to free, or NULL. search_path is like PATH, or NULL. */
char *launch_find_program(const char *name, const char *search_path);
/* The program itself, or for a script the one that its #! line names. */
char *launch_find_interpreter(const char *program_path);
/* The same folder counts, not the same file: a virtualenv's python links to the system's. */
bool launch_is_same_program(const char *path, const char *other_path);

/* Forks a child that waits. It exits without running anything if pitviper dies first. */
bool launch_prepare(struct launch *launch, const struct launch_options *options,
		    struct failure *failure);
/* Lets it exec, and waits until it has. */
bool launch_release(struct launch *launch, const char *program_path, struct failure *failure);
void launch_abandon(struct launch *launch);
/* Gives the exit status as a shell would. Returns false, unless told to wait, while it runs. */
bool launch_reap(const struct launch *launch, bool wait, int *out_status);
