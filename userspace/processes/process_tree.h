/* Finds the Python in a process or among its descendants: a launcher is a fine target. */
#pragma once

#include "cpython/interpreter.h"
#include "target/scope.h"

/* Either function may be NULL. */
struct family_visitor {
	void (*visit)(void *context, struct interpreter *interpreter); /* it lasts for the call */
	void (*on_refusal)(void *context, const struct failure *reason);
	void *context;
};

/* Fails if there is no Python that can be read. */
bool family_visit_python(pid_t pid, struct py_binary_cache *binaries,
			 const struct family_visitor *visitor, struct failure *failure);

/* Each once: those of these families or, if there are no pids, those in the scope. */
bool targets_visit_python(const struct pid_list *pids, const struct scope *scope,
			  const struct family_visitor *visitor, struct failure *failure);

/* A process that has just ended seems to lack whatever was looked for in it. */
bool family_member_is_gone(const struct interpreter *interpreter);
