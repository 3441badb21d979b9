/* Keeps the hook's callback in gc.callbacks, a list that the program may change too. */
#include "hook/hook.h"

static PyObject *callbacks, *own_callback;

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

void collections_watch(PyMethodDef *method)
{
	if (!own_callback) {
		PyObject *gc = PyImport_ImportModule("gc");

		callbacks = gc ? attribute_of(gc, "callbacks") : NULL;
		own_callback = callbacks ? PyCFunction_NewEx(method, NULL, NULL) : NULL;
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
