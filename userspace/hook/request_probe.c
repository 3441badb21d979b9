/*
 * The probe that python/request_marks.py fires. It has nothing to do with a trace's session: it
 * keeps no state of any recorder's, and makes no system call.
 */
#include "hook/hook.h"

#include "request_mark.h"

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <sys/sdt.h>

enum {
	ARGUMENT_KIND,
	ARGUMENT_REQUEST,
	ARGUMENT_SHARES_THREAD,
	/* Only at the end of a request. */
	ARGUMENT_ENDPOINT_KIND,
	ARGUMENT_TEXT,
	ARGUMENT_TRACE_ID,
	ARGUMENT_CNT,
};

/* The kernel keeps this above zero for as long as any recorder is attached to the probe. */
__attribute__((section(".probes"))) volatile unsigned short pitviper_request_semaphore;

static struct request_mark blank_mark;

/* The module contextvars may be a library that has not been loaded. */
PyObject *request_probe_make_variable(PyObject *self, PyObject *default_value)
{
	PyObject *variable = PyContextVar_New("pitviper_request", default_value);

	if (variable) {
		blank_mark.variable_addr = (__u64)variable;
		blank_mark.variable_hash = PyObject_Hash(variable);
	}
	return variable;
}

PyObject *request_probe_is_heard(PyObject *self, PyObject *nothing)
{
	return PyBool_FromLong(pitviper_request_semaphore);
}

/* A str with a lone surrogate has no UTF-8, and counts as empty. */
static const char *utf8_of(PyObject *text, __u64 *out_sz)
{
	ssize_t size = 0;
	const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);

	if (!bytes)
		PyErr_Clear();
	*out_sz = bytes ? size : 0;
	return bytes;
}

static void describe_end(struct request_mark *mark, PyObject *const *arguments)
{
	__u64 id_sz;
	const char *trace_id = utf8_of(arguments[ARGUMENT_TRACE_ID], &id_sz);

	if (id_sz == sizeof(mark->trace_id))
		__builtin_memcpy(mark->trace_id, trace_id, sizeof(mark->trace_id));
	mark->endpoint_kind = PyLong_AsLong(arguments[ARGUMENT_ENDPOINT_KIND]);
	mark->text_addr = (__u64)utf8_of(arguments[ARGUMENT_TEXT], &mark->text_sz);
}

PyObject *request_probe_fire(PyObject *self, PyObject *const *arguments, ssize_t argument_cnt)
{
	struct request_mark mark = blank_mark;

	if (argument_cnt > ARGUMENT_SHARES_THREAD) {
		mark.kind = PyLong_AsLong(arguments[ARGUMENT_KIND]);
		mark.request_addr = (__u64)arguments[ARGUMENT_REQUEST];
		mark.shares_thread = PyLong_AsLong(arguments[ARGUMENT_SHARES_THREAD]) != 0;
	}
	if (argument_cnt == ARGUMENT_CNT)
		describe_end(&mark, arguments);
	order_on_this_cpu();
	STAP_PROBE1(pitviper, request, &mark);
	order_on_this_cpu();
	return PyErr_Occurred() ? NULL : none();
}
