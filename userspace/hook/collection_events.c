/* What gc.callbacks calls as each garbage collection starts and stops. */
#include "hook/stack.h"
#include "hook/thread_prepare.h"
#include "hook/visits.h"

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

PyMethodDef collection_callback = { "pitviper", on_collection, METH_VARARGS, NULL };
