/* From 3.12: what sys.monitoring calls for each event. This is the hot path. */
#include "hook/calls.h"
#include "hook/monitoring.h"
#include "hook/thread_prepare.h"
#include "hook/visits.h"

/* A callback gets the code, an offset, and then whatever its event has. None is immortal here. */
#define CALLBACK(name)                                                                             \
	static PyObject *name(PyObject *self, PyObject *const *arguments, size_t count,            \
			      PyObject *keyword_names)

/* Returns NULL for Cython's code, which has no frame. */
HOT_PATH const void *frame_running(const PyObject *code)
{
	const void *frame = current_frame();

	return likely(frame && code_of_frame(frame) == code) ? frame : NULL;
}

HOT_PATH PyObject *enter(PyObject *code, enum trace_event_kind kind, bool is_throw)
{
	VISIT;
	struct hook_thread *thread = ready_thread();
	const void *frame = frame_running(code);

	if (thread && frame)
		stack_enter(thread, frame, code,
			    is_throw && !frame_has_run(frame) ? EVENT_CALL : kind);
	else if (thread)
		stack_enter_compiled(thread, code, kind);
	return Py_None;
}

CALLBACK(on_start)
{
	return enter(arguments[0], EVENT_CALL, false);
}

CALLBACK(on_resume)
{
	return enter(arguments[0], EVENT_RESUME, false);
}

CALLBACK(on_throw)
{
	return enter(arguments[0], EVENT_RESUME, true);
}

HOT_PATH PyObject *leave(PyObject *code, const PyObject *yielded)
{
	VISIT;
	struct hook_thread *thread = ready_thread();
	const void *frame = frame_running(code);

	if (thread && !frame)
		stack_leave_compiled(thread, code);
	else if (thread && likely(!hook.settings.follows_tasks))
		stack_leave(thread, frame);
	else if (thread)
		tasks_leave(thread, frame, yielded);
	return Py_None;
}

CALLBACK(on_leave)
{
	return leave(arguments[0], NULL);
}

CALLBACK(on_yield)
{
	return leave(arguments[0], arguments[2]);
}

static bool is_c_function(const PyObject *callee)
{
	return type_of(callee) == &PyCFunction_Type || type_of(callee) == &PyCMethod_Type;
}

static bool is_c_method(const PyObject *callee, const PyObject *first_argument)
{
	return type_of(callee) == &PyMethodDescr_Type && first_argument != missing_argument;
}

CALLBACK(on_call)
{
	PyObject *callee = arguments[2];

	if (!hook.settings.traces_builtins ||
	    (!is_c_function(callee) && !is_c_method(callee, arguments[3])))
		return Py_None;

	VISIT;
	struct hook_thread *thread = ready_thread();

	if (!thread)
		return Py_None;

	__u64 id = is_c_function(callee) ? builtin_id(field(callee, hook.objects.builtin_method),
						      field(callee, hook.objects.builtin_self),
						      field(callee, hook.objects.builtin_module))
					 : builtin_id(field(callee, hook.objects.descriptor_method),
						      arguments[3], NULL);

	stack_enter_builtin(thread, current_frame(), id);
	return Py_None;
}

CALLBACK(on_c_return)
{
	VISIT;
	struct hook_thread *thread = ready_thread();

	if (thread)
		stack_return_from_c(thread, current_frame(),
				    is_c_function(arguments[2]) ||
					    is_c_method(arguments[2], arguments[3]));
	return Py_None;
}

const struct monitoring_event monitoring_events[MONITORING_EVENT_CNT] = {
	{ "PY_START", on_start, FOR_FUNCTIONS },
	{ "PY_RESUME", on_resume, FOR_FUNCTIONS },
	{ "PY_THROW", on_throw, FOR_FUNCTIONS },
	{ "PY_RETURN", on_leave, FOR_FUNCTIONS },
	{ "PY_YIELD", on_yield, FOR_FUNCTIONS },
	{ "PY_UNWIND", on_leave, FOR_FUNCTIONS },
	{ "CALL", on_call, FOR_C_CALLS },
	{ "C_RETURN", on_c_return, IMPLIED_BY_C_CALLS },
	{ "C_RAISE", on_c_return, IMPLIED_BY_C_CALLS },
};
