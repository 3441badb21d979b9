/*
 * The hook raises nothing into the program, so it drops the exceptions of its own calls to Python.
 *
 * But one of the program's signal handlers can run inside such a call while a session begins. What
 * that raises, such as KeyboardInterrupt, is the program's, and is kept to be raised afterwards.
 */
#include "hook/hook.h"

static __thread struct saved_error *error_to_pass_on;

void errors_keep_in(struct saved_error *error)
{
	error_to_pass_on = error;
}

void errors_drop(void)
{
	struct saved_error error = save_error();

	/* One with no traceback came from C, and so from no handler. */
	if (error_to_pass_on && !error_to_pass_on->type && error.traceback) {
		*error_to_pass_on = error;
		return;
	}
	restore_error(error);
	PyErr_Clear();
}
