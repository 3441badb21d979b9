/* The extension module _pitviper_hook. Released pitviper.py files call it, so its names stay. */
#include "hook/frames.h"
#include "hook/monitoring.h"
#include "hook/thread_prepare.h"
#include "hook/visits.h"

#include <stdlib.h>

#define MODULE_SLOT_GIL 4
#define MODULE_GIL_NOT_USED ((void *)1)

/* What follows the object header, whose size differs between builds, in a PyModuleDef. */
struct module_definition_rest {
	void *init, *index, *copy;
	const char *name, *doc;
	ssize_t state_sz;
	PyMethodDef *methods;
	const struct module_slot {
		int kind;
		void *value;
	} * slots;
	void *traverse, *clear, *free;
};

/* install(session_id, options, loop, empty). One tracer's script can run more than once. */
static PyObject *install(PyObject *self, PyObject *arguments)
{
	static bool is_installing;
	PyObject *loop, *empty_function;
	unsigned long long session_id;
	unsigned options;

	if (!PyArg_ParseTuple(arguments, "KIOO", &session_id, &options, &loop, &empty_function))
		return NULL;
	if ((session_id == hook.status.session_id && !hook.is_finalizing) ||
	    __atomic_exchange_n(&is_installing, true, __ATOMIC_ACQUIRE))
		return none();
	session_begin(session_id, options, loop, empty_function);
	__atomic_store_n(&is_installing, false, __ATOMIC_RELEASE);
	return PyErr_Occurred() ? NULL : none();
}

static const PyObject *script_code;

static int raise_after_script(void *error)
{
	const void *frame = shown_frame(current_frame());

	if (frame && code_of_frame(frame) == script_code &&
	    !Py_AddPendingCall(raise_after_script, error))
		return 0;
	PyErr_SetObject(type_of(error), error);
	Py_DecRef(error);
	return -1;
}

/* Raises it in the main thread, where signal handlers run, once the calling script has ended. */
static PyObject *raise_later(PyObject *self, PyObject *error)
{
	script_code = code_of_frame(shown_frame(current_frame()));
	Py_IncRef(error);
	if (Py_AddPendingCall(raise_after_script, error))
		Py_DecRef(error);
	return none();
}

static PyObject *before_fork(PyObject *self, PyObject *nothing)
{
	fork_note_call();
	return none();
}

static PyObject *after_fork(PyObject *self, PyObject *nothing)
{
	VISIT;

	thread_send_stack();
	return none();
}

static PyObject *before_exit(PyObject *self, PyObject *nothing)
{
	VISIT;

	if (session_is_alive())
		collections_check();
	threads_stop_watching();
	allocations_stop_at_exit();
	return none();
}

static PyObject *set_running(bool is_running)
{
	VISIT;

	if (session_is_alive()) {
		regions_yield_control();
		session_set_paused(!is_running);
	}
	return none();
}

static PyObject *start(PyObject *self, PyObject *nothing)
{
	return set_running(true);
}

static PyObject *stop(PyObject *self, PyObject *nothing)
{
	return set_running(false);
}

static PyObject *is_running(PyObject *self, PyObject *nothing)
{
	VISIT;

	return PyBool_FromLong(session_is_alive() && !hook.is_paused);
}

static PyObject *clear(PyObject *self, PyObject *nothing)
{
	VISIT;

	if (session_is_alive())
		request_clear();
	return none();
}

/* Returns a capture's bytes, or None with no tracer. The program saves them as its own user. */
static PyObject *capture(PyObject *self, PyObject *nothing)
{
	VISIT;

	return session_is_alive() ? request_capture() : none();
}

static PyObject *open_region(PyObject *self, PyObject *name)
{
	VISIT;

	if (!PyType_IsSubtype(type_of(name), &PyUnicode_Type)) {
		PyErr_SetString(PyExc_TypeError, "a region's name must be a str");
		return NULL;
	}
	return PyLong_FromLong(session_is_alive() ? region_open(name) : 0);
}

static PyObject *close_region(PyObject *self, PyObject *token)
{
	VISIT;
	long number = PyLong_AsLong(token);

	if (number > 0 && session_is_alive())
		region_close(number);
	return PyErr_Occurred() ? NULL : none();
}

static PyMethodDef methods[] = {
	{ "install", install, METH_VARARGS, NULL },
	{ "raise_later", raise_later, METH_O, NULL },
	{ "before_fork", before_fork, METH_NOARGS, NULL },
	{ "after_fork", after_fork, METH_NOARGS, NULL },
	{ "before_exit", before_exit, METH_NOARGS, NULL },
	{ "start", start, METH_NOARGS, NULL },
	{ "stop", stop, METH_NOARGS, NULL },
	{ "is_running", is_running, METH_NOARGS, NULL },
	{ "clear", clear, METH_NOARGS, NULL },
	{ "capture", capture, METH_NOARGS, NULL },
	{ "open_region", open_region, METH_O, NULL },
	{ "close_region", close_region, METH_O, NULL },
	{ "make_request_variable", request_probe_make_variable, METH_O, NULL },
	{ "are_requests_heard", request_probe_is_heard, METH_NOARGS, NULL },
	{ "mark_request", (void *)request_probe_fire, METH_FASTCALL, NULL },
	{ "sample_allocations", allocations_start, METH_NOARGS, NULL },
	{ "sample_numpy", allocations_add_numpy, METH_O, NULL },
	{ "are_allocations_heard", allocations_are_heard, METH_NOARGS, NULL },
	{ 0 },
};

static const struct py_release_layout *find_layout(void)
{
	char *rest;
	unsigned long major = strtoul(Py_GetVersion(), &rest, 10);
	unsigned long minor = strtoul(rest + 1, &rest, 10);
	const struct py_release_layout *layout =
		py_layout_find(minor, strtoul(rest + 1, NULL, 10), _Py_MergeZeroLocalRefcount);

	if (major != 3 || !layout ||
	    (long)field(&PyCode_Type, layout->objects.type_basic_sz) !=
		    layout->objects.code_basic_sz)
		return NULL;
	return layout;
}

static bool set_up(const struct py_release_layout *layout)
{
	if (!threads_init() || !forks_watch())
		return false;
	hook.layout = layout->walker;
	hook.objects = layout->objects;
	hook.tasks = layout->tasks;
	hook.minor = layout->minor;
	hook.has_monitoring = layout->objects.thread_profile_function == PY_ABSENT;
	hook.is_free_threaded = layout->free_threaded;
	hook.profile_function = on_profile_event;
	hook.monitoring_events = monitoring_events;
	return true;
}

PyObject *PyInit__pitviper_hook(void) /* NOLINT(bugprone-reserved-identifier) */
{
	static const struct module_slot without_gil[] = { { MODULE_SLOT_GIL, MODULE_GIL_NOT_USED },
							  { 0 } };
	static __u64 definition[32];
	const struct py_release_layout *layout = find_layout();

	if (!layout ||
	    field(PyThreadState_Get(), layout->walker.thread_interp) != PyInterpreterState_Main() ||
	    (!hook.minor && !set_up(layout))) {
		PyErr_SetString(PyExc_ImportError, "pitviper can't trace this interpreter");
		return NULL;
	}

	struct module_definition_rest *rest =
		(void *)((char *)definition + layout->walker.object_item_cnt);

	rest->name = "_pitviper_hook";
	rest->methods = methods;
	rest->slots = layout->free_threaded ? without_gil : NULL;
	return PyModuleDef_Init(definition);
}
