#include "cpython/remote_script.h"

#include "cpython/objects.h"
#include "cpython/thread_states.h"
#include "target/proc.h"

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATH_BYTES 512
#define PLEASE_STOP_BIT (1 << 5)
#define MAILBOX_SIGNAL SIGURG

/* _Py_DebugOffsets.debugger_support */
struct remote_offsets {
	uint64_t thread_eval_breaker;
	uint64_t thread_support;
	uint64_t interp_is_enabled;
	uint64_t support_is_pending;
	uint64_t support_path;
	uint64_t path_sz;
};

/* Returns false if PEP 768 is missing or turned off. */
static bool read_offsets(const struct interpreter *interpreter, struct remote_offsets *out)
{
	const struct memory_reader *memory = &interpreter->memory.reader;
	int32_t table_off = interpreter->binary.layout->objects.debug_remote_support;
	uint64_t main_addr = interpreter_main_addr(interpreter);
	int32_t is_enabled;

	return table_off != PY_ABSENT && main_addr &&
	       memory_read(memory, out, sizeof(*out),
			   interpreter->runtime.runtime_addr + table_off) &&
	       out->path_sz >= PATH_BYTES &&
	       memory_read(memory, &is_enabled, sizeof(is_enabled),
			   main_addr + out->interp_is_enabled) &&
	       is_enabled == 1;
}

static uint64_t find_mailbox(const struct interpreter *interpreter, bool *out_has_module)
{
	uint64_t object_addr = py_module_get(interpreter, "pitviper", "_mailbox");

	*out_has_module = object_addr;
	return py_bytes_size(interpreter, object_addr) == PATH_BYTES
		       ? object_addr + interpreter->runtime.layout.bytes_data
		       : 0;
}

/* Any signal that it handles would end the wait, and with it many a program. */
static bool waits_for_a_signal(pid_t pid)
{
	struct blocking_call call;

	return proc_read_blocking_call(pid, &call) == THREAD_IS_BLOCKED &&
	       (call.number == __NR_pause || call.number == __NR_rt_sigsuspend);
}

static bool check_mailbox(const struct interpreter *interpreter, struct failure *failure)
{
	const char *version = interpreter->binary.version;
	bool has_pep_768 = interpreter->binary.layout->objects.debug_remote_support != PY_ABSENT;
	pid_t pid = interpreter->pid;
	bool has_module;
	uint64_t mailbox_addr = find_mailbox(interpreter, &has_module);

	if (!has_module)
		return fail(failure,
			    "process %d runs CPython %s, %s. Add the line 'import pitviper' to the "
			    "application, or launch it with 'pitviper trace -- COMMAND'. 'pitviper "
			    "record -p %d' samples it as it is.",
			    pid, version,
			    has_pep_768
				    ? "with remote debugging turned off, so the hook can't enter it"
				    : "which the hook can't enter while it runs",
			    pid);
	if (!mailbox_addr || !proc_takes_signal(pid, MAILBOX_SIGNAL))
		return fail(failure,
			    "process %d imported pitviper, but the module can't hear a tracer: it "
			    "needs "
			    "to be imported in the main thread, and SIGURG left to it. 'pitviper "
			    "record -p %d' samples it as it is.",
			    pid, pid);
	if (waits_for_a_signal(pid))
		return fail(
			failure,
			"the main thread of process %d is in signal.pause(), which the tracer's "
			"signal would end. 'pitviper record -p %d' samples it as it is.",
			pid, pid);
	return true;
}

enum script_route remote_script_route(const struct interpreter *interpreter,
				      struct failure *failure)
{
	struct remote_offsets offsets;

	if (read_offsets(interpreter, &offsets))
		return ROUTE_PEP_768;
	return check_mailbox(interpreter, failure) ? ROUTE_MAILBOX : ROUTE_NONE;
}

static bool use_mailbox(const struct interpreter *interpreter, const char path[PATH_BYTES])
{
	bool has_module;
	uint64_t addr = find_mailbox(interpreter, &has_module);

	return addr && process_memory_write(&interpreter->memory, addr, path, PATH_BYTES) &&
	       (!*path || !syscall(SYS_tgkill, interpreter->pid, interpreter->pid, MAILBOX_SIGNAL));
}

/* Looked up just before each write: a thread's state is freed when the thread ends. */
static uint64_t find_state(const struct interpreter *interpreter, uint64_t thread_ident)
{
	uint64_t main_addr = interpreter_main_addr(interpreter);
	struct table states = TABLE_OF(struct py_thread_state);

	if (!thread_ident)
		return py_read_word(interpreter, main_addr,
				    (int64_t)py_read_word(
					    interpreter, interpreter->runtime.runtime_addr,
					    interpreter->binary.layout->objects.debug_main_thread));
	py_thread_states_read(interpreter, &states);

	struct py_thread place = py_thread_states_hint(&states, thread_ident);

	table_clear(&states);
	return place.interp_addr == main_addr ? place.state_addr : 0;
}

static bool use_pep_768(const struct interpreter *interpreter, uint64_t thread_ident,
			const char path[PATH_BYTES])
{
	const struct process_memory *memory = &interpreter->memory;
	struct remote_offsets offsets;
	uint64_t state_addr =
		read_offsets(interpreter, &offsets) ? find_state(interpreter, thread_ident) : 0;

	if (!state_addr)
		return false;

	uint64_t support_addr = state_addr + offsets.thread_support;
	uint64_t breaker_addr = state_addr + offsets.thread_eval_breaker;
	int32_t was_pending, is_pending = *path != '\0';
	uint8_t breaker;

	if (!memory_read(&memory->reader, &was_pending, sizeof(was_pending),
			 support_addr + offsets.support_is_pending))
		return false;
	if (!is_pending)
		return was_pending != 1 ||
		       process_memory_write(memory, support_addr + offsets.support_is_pending,
					    &is_pending, sizeof(is_pending));
	if (!process_memory_write(memory, support_addr + offsets.support_path, path, PATH_BYTES) ||
	    !process_memory_write(memory, support_addr + offsets.support_is_pending, &is_pending,
				  sizeof(is_pending)) ||
	    !memory_read(&memory->reader, &breaker, sizeof(breaker), breaker_addr))
		return false;
	/* Only its lowest byte, as the thread may be changing the others. */
	breaker |= PLEASE_STOP_BIT;
	return process_memory_write(memory, breaker_addr, &breaker, sizeof(breaker));
}

bool remote_script_request(const struct interpreter *interpreter, enum script_route route,
			   uint64_t thread_ident, const char *path)
{
	char padded_path[PATH_BYTES] = "";

	snprintf(padded_path, sizeof(padded_path), "%s", path ? path : "");
	return route == ROUTE_MAILBOX ? use_mailbox(interpreter, padded_path)
				      : use_pep_768(interpreter, thread_ident, padded_path);
}
