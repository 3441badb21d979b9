/* Hears of each garbage collection through gc.callbacks. */
#include "hook/stack.h"
#include "hook/visits.h"

static PyObject *callbacks, *own_callback;

static PyObject *on_collection(PyObject *self, PyObject *arguments)
{
	VISIT;
	PyObject *phase = PyTuple_GetItem(arguments, 0), *facts = PyTuple_GetItem(arguments, 1);
	struct hook_thread *thread =
		facts && type_of(phase) == &PyUnicode_Type ? ready_thread() : NULL;

	if (thread && PyUnicode_CompareWithASCIIString(phase, "start")) {
		stack_leave_collection(thread);
	} else if (thread) {
		PyObject *generation = PyDict_GetItemString(facts, "generation");

		stack_enter_collection(thread, generation ? PyLong_AsLong(generation)
							  : GC_GENERATION_UNKNOWN);
	}
	PyErr_Clear();
	return none();
}

/* Returns how many callbacks follow the hook's, or -1 if the program has removed it. */
static ssize_t count_later_callbacks(void)
{
	struct saved_error error = save_error();
	ssize_t count = own_callback ? PyList_Size(callbacks) : 0, index = count - 1;

	while (index >= 0 && PyList_GetItem(callbacks, index) != own_callback)
		index--;
	restore_error(error);
	return index < 0 ? -1 : count - 1 - index;
}

void collections_watch(void)
{
	static PyMethodDef method = { "pitviper", on_collection, METH_VARARGS, NULL };

	if (!own_callback) {
		PyObject *gc = PyImport_ImportModule("gc");

		callbacks = gc ? attribute_of(gc, "callbacks") : NULL;
		own_callback = callbacks ? PyCFunction_NewEx(&method, NULL, NULL) : NULL;
		Py_DecRef(gc);
		PyErr_Clear();
	}
	if (own_callback && count_later_callbacks() < 0)
		succeeded(call_method(callbacks, "append", "(O)", own_callback));
}

void collections_check(void)
{
	if (hook.is_active && !hook.is_finalizing && count_later_callbacks() < 0)
		tracer_report_flag(&hook.status.misses_collections);
}

/* The collector may be going through the list, and would skip a callback that moved up. */
void collections_release(void)
{
	if (!count_later_callbacks())
		succeeded(call_method(callbacks, "pop", NULL));
}
