#include "cpython/function_probes.h"

#include "cpython/unencodable.h"

#include <stdio.h>
#include <stdlib.h>

#define SILENT_ENTRY_MINOR 11
#define PROBES_RESTORED_MINOR 15

enum trace_feed function_probes_feed(const struct py_binary *binary)
{
	if (binary->verdict != PY_SUPPORTED || !binary->has_function_probes)
		return FEED_NONE;
	if (binary->layout->minor < SILENT_ENTRY_MINOR)
		return FEED_BALANCED_PROBES;
	if (binary->layout->minor == SILENT_ENTRY_MINOR)
		return FEED_RETURN_PROBE;
	return binary->layout->minor >= PROBES_RESTORED_MINOR ? FEED_UNBALANCED_PROBES : FEED_NONE;
}

bool function_probes_check_binary(const struct py_binary *binary, const char *subject,
				  struct failure *failure)
{
	unsigned minor = binary->layout->minor;
	bool none_has_them = minor > SILENT_ENTRY_MINOR && minor < PROBES_RESTORED_MINOR;

	if (binary->is_from_memory && !none_has_them)
		return fail(
			failure,
			"%s CPython %s from a file that pitviper can't open to look for probes. "
			"Run it with sudo, or give it CAP_DAC_READ_SEARCH.",
			subject, binary->version);
	return function_probes_feed(binary) != FEED_NONE ||
	       fail(failure,
		    "%s CPython %s, which has no function probes: %s. Leave out --via usdt.",
		    subject, binary->version,
		    none_has_them ? "no build of 3.12 to 3.14 does"
				  : "it was built without --with-dtrace");
}

bool function_probes_check(const struct interpreter *interpreter, struct failure *failure)
{
	char subject[32];

	snprintf(subject, sizeof(subject), "process %d runs", interpreter->pid);
	if (!function_probes_check_binary(&interpreter->binary, subject, failure))
		return false;
	if (interpreter_jit_is_on(interpreter))
		return fail(
			failure,
			"process %d has the JIT on, and compiled code fires no function probes, so "
			"counts would be too low. Use --via hook.",
			interpreter->pid);
	return true;
}

/* Frees the name, which may be NULL. Returns whether it is. */
static bool refuse_name(const char *subject, const char *verb, char *name, struct failure *failure)
{
	if (!name)
		return true;
	failure_set(failure,
		    "%s %s %.300s, whose name isn't UTF-8. With a function probe attached, CPython "
		    "would raise errors in such code. Rename it, or use 'pitviper record'.",
		    subject, verb, name);
	free(name);
	return false;
}

bool function_probes_check_names(const struct interpreter *interpreter, struct failure *failure)
{
	char subject[32];

	snprintf(subject, sizeof(subject), "process %d", interpreter->pid);
	return refuse_name(subject, "has loaded", unencodable_find_code(interpreter), failure) &&
	       refuse_name(subject, "may load code from", unencodable_find_folder(interpreter),
			   failure);
}

bool function_probes_check_command(char *const *words, struct failure *failure)
{
	return refuse_name("the command", "may load code from", unencodable_find_in_command(words),
			   failure);
}
