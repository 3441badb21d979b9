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

/*
 * A thread runs it when it next runs Python code. thread_ident is 0 for the main thread, which is
 * the only one that reads the mailbox. With a NULL path, a request that still waits is taken back.
 */
bool remote_script_request(const struct interpreter *interpreter, enum script_route route,
			   uint64_t thread_ident, const char *path);
