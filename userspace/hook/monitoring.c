/* From 3.12: sys.monitoring, which covers every thread and has room for several tools. */
#include "hook/monitoring.h"

#include "util/alloc.h"

#define NO_TOOL (-1)

PyObject *missing_argument;

static int tool = NO_TOOL;
static long wanted_events[IMPLIED_BY_C_CALLS + 1];

static PyObject *ignore(PyObject *self, PyObject *argument)
{
	return Py_None;
}

/* A builtin whose entry point is the callback itself: no checks, and no RecursionError. */
static PyObject *make_callable(py_vectorcall *callback)
{
	static PyMethodDef method = { "pitviper", ignore, METH_O, NULL };
	PyObject *callable = PyCFunction_NewEx(&method, NULL, NULL);
	size_t offset = (size_t)field(&PyCFunction_Type, hook.objects.type_vectorcall_offset);

	if (callable)
		*(py_vectorcall **)((char *)callable + offset) = callback;
	return callable;
}

static PyObject *monitoring(void)
{
	static PyObject *module;

	if (!module) {
		module = PySys_GetObject("monitoring");
		Py_IncRef(module);
	}
	return module;
}

/* Returns the event's bit, or 0. */
static long event_bit(const char *name)
{
	PyObject *names = attribute_of(monitoring(), "events");
	PyObject *number = names ? attribute_of(names, name) : NULL;
	long bit = number ? PyLong_AsLong(number) : 0;

	Py_DecRef(names);
	succeeded(number);
	return bit;
}

static bool register_callbacks(bool are_wanted)
{
	const struct monitoring_event *events = hook.monitoring_events;
	bool all_worked = true;

	for (size_t i = 0; i < MONITORING_EVENT_CNT; i++) {
		PyObject *callable = are_wanted ? make_callable(events[i].callback) : Py_None;
		long bit = event_bit(events[i].name);

		wanted_events[events[i].use] |= bit;
		all_worked &= succeeded(
			call_method(monitoring(), "register_callback", "ilN", tool, bit, callable));
	}
	return all_worked;
}

static void release(void)
{
	if (tool == NO_TOOL)
		return;
	register_callbacks(false);
	succeeded(call_method(monitoring(), "free_tool_id", "i", tool));
	tool = NO_TOOL;
}

static enum hook_phase claim(void)
{
	/* The others are set aside for debuggers, coverage, cProfile and optimisers. */
	static const int unassigned_tools[] = { 4, 3 };

	for (size_t i = 0; monitoring() && tool == NO_TOOL && i < ARRAY_LEN(unassigned_tools);
	     i++) {
		if (succeeded(call_method(monitoring(), "use_tool_id", "is", unassigned_tools[i],
					  "pitviper")))
			tool = unassigned_tools[i];
	}
	if (tool != NO_TOOL && !missing_argument)
		missing_argument = attribute_of(monitoring(), "MISSING");
	if (tool != NO_TOOL && missing_argument && register_callbacks(true))
		return HOOK_STARTING;
	PyErr_Clear();
	release();
	return HOOK_NO_TOOL_ID;
}

static long armed_events(bool is_armed)
{
	bool watches_c_calls = hook.settings.traces_builtins || hook.watches_switches;

	if (!is_armed)
		return 0;
	return wanted_events[FOR_FUNCTIONS] | (watches_c_calls ? wanted_events[FOR_C_CALLS] : 0);
}

static void set_armed(bool is_armed)
{
	succeeded(call_method(monitoring(), "set_events", "il", tool, armed_events(is_armed)));
}

static void set_armed_for(PyObject *const codes[2], bool is_armed)
{
	long local_events = event_bit("PY_START") | event_bit("PY_RETURN") | event_bit("CALL");

	for (int i = 0; i < 2; i++)
		succeeded(call_method(monitoring(), "set_local_events", "iOl", tool, codes[i],
				      armed_events(is_armed) & local_events));
}

const struct event_source monitoring_source = { claim, set_armed, set_armed_for, release };
