/* The CPython that a process runs, and the means to read it. */
#pragma once

#include "cpython/binary.h"
#include "executables.h"
#include "target/memory.h"

struct interpreter {
	pid_t pid;
	struct process_memory memory;
	struct py_binary binary;
	struct py_runtime runtime;
	struct py_heap heap;
	struct interpreter_place place;
	/* These two are missing after interpreter_open(). */
	char *binary_path; /* as the process names it */
	int probes_fd;	   /* the binary, if it has USDT probes; otherwise -1 */

	/* What the search for threading._active has found so far. */
	uint64_t active_threads_addr;
	uint64_t searched_modules_stamp;
};

enum interpreter_search {
	INTERPRETER_FOUND,
	INTERPRETER_ABSENT,
	INTERPRETER_REFUSED,
	INTERPRETER_FORBIDDEN,
	INTERPRETER_GONE,
};

/* Sets *out if it is found, and otherwise the failure. */
enum interpreter_search interpreter_find(pid_t pid, struct py_binary_cache *cache,
					 struct interpreter **out, struct failure *failure);
/* For one that BPF has found already. It searches nothing. Returns NULL if it can't. */
struct interpreter *interpreter_open(pid_t pid, const struct py_binary *binary,
				     const struct py_runtime *runtime);
void interpreter_free(struct interpreter *interpreter);
/* Whether its memory can still be read: the process has neither ended nor run another program. */
bool interpreter_is_alive(const struct interpreter *interpreter);

/* The address of the main interpreter's state, or 0 before it starts and after it ends. */
uint64_t interpreter_main_addr(const struct interpreter *interpreter);
bool interpreter_has_subinterpreters(const struct interpreter *interpreter);
bool interpreter_jit_is_on(const struct interpreter *interpreter);
/* The thread state that holds a GIL, or 0. */
uint64_t interpreter_gil_holder(const struct interpreter *interpreter, uint64_t gil_addr);
bool interpreter_gil_is_enabled(const struct interpreter *interpreter);

#define JIT_LINES_NOTE                                                                             \
	"The JIT is on, so lines are coarse: time in compiled code shows on its loop or call "     \
	"line."
