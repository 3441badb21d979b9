#include "cpython/remote_script.h"

#include "cpython/objects.h"
#include "target/proc.h"
#include "trace/hook_protocol.h"

#include <stdio.h>

#define PATH_BYTES 512

/* The lowest byte of a thread's eval_breaker. */
enum {
	SIGNALS_PENDING_BIT = 1 << 1,
	CALLS_TO_DO_BIT = 1 << 2,
	ASYNC_EXCEPTION_BIT = 1 << 3,
	PLEASE_STOP_BIT = 1 << 5,
	EXPLICIT_MERGE_BIT = 1 << 6, /* only a free-threaded build ever clears it */
};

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

/*
 * Returns 0 unless the main thread has the state that lies inside the interpreter's own. Any other
 * is freed when its thread ends, which could happen between this check and a write.
 */
static uint64_t find_lasting_state(const struct interpreter *interpreter)
{
	const struct py_object_layout *layout = &interpreter->binary.layout->objects;
	uint64_t runtime_addr = interpreter->runtime.runtime_addr;
	uint64_t main_addr = interpreter_main_addr(interpreter);
	uint64_t state_addr = py_read_word(
		interpreter, main_addr,
		(int64_t)py_read_word(interpreter, runtime_addr, layout->debug_main_thread));

	return state_addr - main_addr <
			       py_read_word(interpreter, runtime_addr, layout->debug_interp_sz)
		       ? state_addr
		       : 0;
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
	       arch_call_waits_for_signal(&call);
}

static bool has_mailbox_and_handler(const struct interpreter *interpreter)
{
	bool has_module;

	return find_mailbox(interpreter, &has_module) &&
	       proc_takes_signal(interpreter->pid, MAILBOX_SIGNAL);
}

/*
 * The table of handlers can't be found in a stripped interpreter. But once the program has put its
 * own there, only the module still refers to the module's. Free-threaded builds don't count so.
 */
bool remote_script_hears_signal(const struct interpreter *interpreter)
{
	uint64_t handler_addr = py_module_get(interpreter, "pitviper", "_admit_tracer");

	return has_mailbox_and_handler(interpreter) &&
	       (interpreter->binary.layout->free_threaded ||
		(uint32_t)py_read_word(interpreter, handler_addr, 0) > 1);
}

bool py_program_is_frozen(const struct interpreter *interpreter)
{
	return py_module_get(interpreter, "sys", "frozen");
}

static bool check_mailbox(const struct interpreter *interpreter, const char *why_needed,
			  struct failure *failure)
{
	pid_t pid = interpreter->pid;
	bool has_module;

	find_mailbox(interpreter, &has_module);
	if (!has_module)
		return fail(failure,
			    "process %d runs CPython %s, %s. Add the line 'import pitviper' to the "
			    "application%s. A plain 'pitviper record -p %d' samples it as it is.",
			    pid, interpreter->binary.version, why_needed,
			    py_program_is_frozen(interpreter)
				    ? ", and build it again"
				    : ", or launch it with -- COMMAND in place of -p",
			    pid);
	if (!has_mailbox_and_handler(interpreter))
		return fail(failure,
			    "process %d imported pitviper, but the module can't hear a tracer: it "
			    "needs "
			    "to be imported in the main thread, and SIGURG left to it. A plain "
			    "'pitviper "
			    "record -p %d' samples it as it is.",
			    pid, pid);
	if (waits_for_a_signal(pid))
		return fail(
			failure,
			"the main thread of process %d is in signal.pause(), which the tracer's "
			"signal would end. A plain 'pitviper record -p %d' samples it as it is.",
			pid, pid);
	return true;
}

enum script_route remote_script_route(const struct interpreter *interpreter,
				      struct failure *failure)
{
	bool has_pep_768 = interpreter->binary.layout->objects.debug_remote_support != PY_ABSENT;
	struct remote_offsets offsets;
	bool is_enabled = read_offsets(interpreter, &offsets);

	if (is_enabled && find_lasting_state(interpreter))
		return ROUTE_PEP_768;

	const char *why_needed =
		is_enabled
			? "but was forked from a second thread, so the hook can't enter it safely"
		: has_pep_768 ? "with remote debugging turned off, so the hook can't enter it"
			      : "which the hook can't enter while it runs";

	return check_mailbox(interpreter, why_needed, failure) ? ROUTE_MAILBOX : ROUTE_NONE;
}

static bool use_mailbox(const struct interpreter *interpreter, const char path[PATH_BYTES])
{
	bool has_module;
	uint64_t addr = find_mailbox(interpreter, &has_module);

	return addr && process_memory_write(&interpreter->memory, addr, path, PATH_BYTES);
}

/*
 * The thread changes these bits all the time, so to read them and write them back could lose a
 * signal, or revive a request for the GIL that nobody waits for, on which the thread would hang.
 * So this sets every bit that is harmless when set for nothing, and clears those that CPython sets
 * again by itself: the requests for the GIL, for a collection and for the JIT's clean-up.
 */
static bool interrupt_evaluation(const struct interpreter *interpreter, uint64_t breaker_addr)
{
	uint8_t bits = SIGNALS_PENDING_BIT | CALLS_TO_DO_BIT | ASYNC_EXCEPTION_BIT |
		       PLEASE_STOP_BIT |
		       (interpreter->binary.layout->free_threaded ? EXPLICIT_MERGE_BIT : 0);

	return process_memory_write(&interpreter->memory, breaker_addr, &bits, sizeof(bits));
}

static bool use_pep_768(const struct interpreter *interpreter, const char path[PATH_BYTES])
{
	const struct process_memory *memory = &interpreter->memory;
	struct remote_offsets offsets;
	uint64_t state_addr =
		read_offsets(interpreter, &offsets) ? find_lasting_state(interpreter) : 0;

	if (!state_addr)
		return false;

	uint64_t support_addr = state_addr + offsets.thread_support;
	uint64_t pending_addr = support_addr + offsets.support_is_pending;
	int32_t is_pending = *path != '\0';

	if (!is_pending)
		return process_memory_write(memory, pending_addr, &is_pending, sizeof(is_pending));
	return process_memory_write(memory, support_addr + offsets.support_path, path,
				    PATH_BYTES) &&
	       process_memory_write(memory, pending_addr, &is_pending, sizeof(is_pending)) &&
	       interrupt_evaluation(interpreter, state_addr + offsets.thread_eval_breaker);
}

bool remote_script_request(const struct interpreter *interpreter, enum script_route route,
			   const char *path)
{
	char padded_path[PATH_BYTES] = "";

	snprintf(padded_path, sizeof(padded_path), "%s", path ? path : "");
	return route == ROUTE_MAILBOX ? use_mailbox(interpreter, padded_path)
				      : use_pep_768(interpreter, padded_path);
}
