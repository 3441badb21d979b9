/*
 * Gives functions their ids, and the recorder their names, while they are sure to be alive.
 *
 * An id is a hash of the names, so it is the same in every process, and code that is compiled
 * again and again stays one function. A code object carries its id, which so dies with it.
 */
#pragma once

#include "hook/roles.h"

/* An id is stored with its session's number, since each session needs the names afresh. */
#define SESSION_TAG_BITS 12
#define SESSION_TAG_CNT (1 << SESSION_TAG_BITS)

struct code_extras {
	int (*get)(PyObject *code, ssize_t index, void **out);
	int (*set)(PyObject *code, ssize_t index, void *extra);
	ssize_t index;
	__u64 session_tag; /* never 0 */
};

extern struct code_extras code_extras;

bool functions_begin_session(void);

/* Returns 0 for code that needs name_code() first. */
HOT_PATH __u64 known_code_id(PyObject *code)
{
	void *extra;

	code_extras.get(code, code_extras.index, &extra);
	return (__u64)extra % SESSION_TAG_CNT == code_extras.session_tag
		       ? (__u64)extra >> SESSION_TAG_BITS
		       : 0;
}

__u64 name_code(PyObject *code);
__u64 name_region(PyObject *name);
/* `self` and `module` may be NULL. */
__u64 builtin_id(const PyMethodDef *method, PyObject *self, PyObject *module);
