/* What /proc says about a process. */
#pragma once

#include "arch.h"
#include "util/alloc.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct proc_path {
	char text[96];
};

struct pid_list {
	VEC(pid_t) pids;
};

struct proc_status {
	char name[64];
	char state; /* R, S, D, T, t, Z and so on */
	pid_t process_id;
	pid_t parent_pid;
	pid_t innermost_id; /* as the thread itself sees it, in its own PID namespace */
};

enum thread_activity {
	THREAD_RUNS,
	THREAD_IS_BLOCKED,
	THREAD_IS_HIDDEN
};

struct proc_path proc_path(pid_t pid, const char *file);
/* Turns errno, after /proc refused or lacked something of a process, into advice. Returns false. */
bool proc_explain_errno(pid_t pid, struct failure *failure);
/* Fails if /proc belongs to another PID namespace, where the same numbers mean other processes. */
bool proc_check_mount(struct failure *failure);
/* Whether pitviper itself is, so that its capabilities count only there. */
bool proc_is_in_user_namespace(void);
/* Fails unless it is a live process, and not one of a process's further threads. */
bool proc_check_process(pid_t pid, struct failure *failure);

/* These take a thread's id as well as a process's. */
bool proc_read_status(pid_t tid, struct proc_status *out);
enum thread_activity proc_read_blocking_call(pid_t tid, struct blocking_call *out);
/* Returns 0 unless the thread is blocked. */
uint64_t proc_read_stack_pointer(pid_t tid);

/* Texts that each end with a NUL. */
struct proc_words {
	char *bytes; /* for the caller to free, or NULL */
	size_t size;
};

struct proc_words proc_read_environment(pid_t pid);
const char *proc_find_variable(struct proc_words environment, const char *name);

/* These return text for the caller to free, or NULL. A command line has its secrets masked. */
char *proc_command_line(pid_t pid);
char *proc_environment_value(pid_t pid, const char *name);

/* Much quicker than any read of /proc. */
bool proc_is_gone(pid_t pid);
/* Tells a process from a later one with its id. 0 if there is none. */
uint64_t proc_start_ticks(pid_t pid);
/* The id to read a process by: its own, unless its first thread has exited and others live. */
pid_t proc_live_thread(pid_t pid);
void proc_list_processes(struct pid_list *out);
void proc_list_threads(pid_t pid, struct pid_list *out);
/* Their numbers, other than 0. */
void proc_list_descriptors(pid_t pid, struct pid_list *out);
/* Appends the children that the list lacks. pitviper itself is left out. */
void proc_append_children(pid_t pid, struct pid_list *list);
bool pid_list_has(const struct pid_list *list, pid_t pid);

/* Returns an O_PATH descriptor, or -1. The process's symbolic links can't lead out of its root. */
int proc_find_in_root(pid_t pid, const char *path);
/* The start of a regular file there, for the caller to free, or NULL. */
char *proc_read_in_root(pid_t pid, const char *path, size_t max_sz);
/* The first number on the line of its status file that has this label, such as "\nUid:". */
bool proc_read_status_field(pid_t pid, const char *label, int base, unsigned long long *out);
/* It has a handler for it. */
bool proc_takes_signal(pid_t pid, int signal_number);
/* pitviper's heap and stack, and the memory that it shares with hooks. */
uint64_t proc_own_private_bytes(void);
