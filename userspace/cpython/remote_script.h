/* Asks a running interpreter to run a script, without stopping it. Nothing reports that it has. */
#pragma once

#include "cpython/interpreter.h"

enum script_route {
	ROUTE_NONE,
	ROUTE_PEP_768,
	ROUTE_MAILBOX, /* of the pitviper module, with a signal to read it */
};

/* Sets the failure to what stands in the way, and what to do, where there is no route. */
enum script_route remote_script_route(const struct interpreter *interpreter,
				      struct failure *failure);

/* Whether MAILBOX_SIGNAL reaches the pitviper module, and so makes the main thread run Python. */
bool remote_script_hears_signal(const struct interpreter *interpreter);

/*
 * The main thread runs it when it next runs Python code, or by the mailbox after the signal. With a
 * NULL path, a request that still waits is taken back.
 */
bool remote_script_request(const struct interpreter *interpreter, enum script_route route,
			   const char *path);
/* Whether PyInstaller or its like built the program, which then ignores PYTHONPATH. */
bool py_program_is_frozen(const struct interpreter *interpreter);
