/*
 * The part of CPython's C API that the hook uses. It is declared here, and objects are read
 * through the generated layouts, so that one library serves every version and needs no headers.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

typedef struct py_object PyObject;
typedef struct py_thread_state PyThreadState;
typedef int py_profile_function(PyObject *self, PyObject *frame, int what, PyObject *argument);
typedef PyObject *py_vectorcall(PyObject *self, PyObject *const *arguments, size_t count,
				PyObject *keyword_names);

typedef struct {
	unsigned char bits;
} PyMutex;

typedef struct {
	const char *name;
	PyObject *(*function)(PyObject *self, PyObject *argument);
	int flags;
	const char *doc;
} PyMethodDef;

enum {
	METH_VARARGS = 1,
	METH_NOARGS = 4,
	METH_O = 8,
	METH_FASTCALL = 0x80,
};

enum {
	PROFILE_CALL = 0,
	PROFILE_RETURN = 3,
	PROFILE_C_CALL = 4,
	PROFILE_C_EXCEPTION = 5,
	PROFILE_C_RETURN = 6,
};

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are CPython's. */
#pragma GCC visibility push(default)

extern PyObject _Py_NoneStruct, PyCode_Type, PyCFunction_Type, PyMethodDescr_Type, PyUnicode_Type;
extern PyObject PyCoro_Type, PyDict_Type, PyGen_Type, PyLong_Type, PyModule_Type, PySet_Type;
extern PyObject _PyWeakref_RefType;
extern PyObject *PyExc_ImportError, *PyExc_OSError, *PyExc_TypeError;
#define Py_None (&_Py_NoneStruct)

const char *Py_GetVersion(void);
int Py_AddPendingCall(int (*function)(void *), void *argument);
void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *Py_BuildValue(const char *format, ...);
int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
PyObject *PyBool_FromLong(long value);
char *PyBytes_AsString(PyObject *bytes);
PyObject *PyBytes_FromStringAndSize(const char *bytes, ssize_t size);
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
PyObject *PyCFunction_NewEx(PyMethodDef *method, PyObject *self, PyObject *module);
PyObject *PyContextVar_New(const char *name, PyObject *default_value);
PyObject *PyDict_GetItem(PyObject *dict, PyObject *key);
PyObject *PyDict_GetItemString(PyObject *dict, const char *key);
int PySys_Audit(const char *event, const char *format, ...);
void PyErr_Clear(void);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);
void PyErr_SetObject(PyObject *type, PyObject *value);
void PyErr_SetString(PyObject *type, const char *text);
void PyEval_RestoreThread(PyThreadState *state);
PyThreadState *PyEval_SaveThread(void);
void PyEval_SetProfile(py_profile_function *function, PyObject *self);
PyObject *PyImport_ImportModule(const char *name);
void *PyInterpreterState_Main(void);
PyThreadState *PyInterpreterState_ThreadHead(void *interpreter);
PyObject *PyList_GetItem(PyObject *list, ssize_t index);
ssize_t PyList_Size(PyObject *list);
long PyLong_AsLong(PyObject *number);
unsigned long PyLong_AsUnsignedLongMask(PyObject *number);
PyObject *PyLong_FromLong(long value);
void PyMem_GetAllocator(int domain, void *out);
void *PyMem_RawCalloc(size_t count, size_t size);
void PyMem_SetAllocator(int domain, void *allocator);
PyObject *PyModuleDef_Init(void *definition);
PyObject *PyObject_CallFunction(PyObject *callable, const char *format, ...);
PyObject *PyObject_GenericGetAttr(PyObject *object, PyObject *name);
PyObject *PyObject_GetAttr(PyObject *object, PyObject *name);
ssize_t PyObject_Hash(PyObject *object);
PyObject *PyObject_Repr(PyObject *object);
PyObject *PySequence_List(PyObject *iterable);
PyObject *PySys_GetObject(const char *name);
int PyThread_acquire_lock(void *lock, int waits);
void *PyThread_allocate_lock(void);
void PyThread_release_lock(void *lock);
PyThreadState *PyThreadState_Get(void);
PyThreadState *PyThreadState_Next(PyThreadState *state);
PyThreadState *PyThreadState_Swap(PyThreadState *state);
PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
int PyType_IsSubtype(PyObject *type, PyObject *base);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, ssize_t *out_sz);
int PyUnicode_CompareWithASCIIString(PyObject *text, const char *ascii);
PyObject *PyUnicode_FromFormat(const char *format, ...);
PyObject *PyUnicode_InternFromString(const char *text);
PyObject *_PyType_Lookup(PyObject *type, PyObject *name);

/* Each of these is missing from some versions, and is NULL there. */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL extern PyObject PyCMethod_Type;
OPTIONAL int _PyEval_SetProfile(PyThreadState *state, py_profile_function *function,
				PyObject *self);
OPTIONAL ssize_t _PyEval_RequestCodeExtraIndex(void (*free)(void *));
OPTIONAL ssize_t PyUnstable_Eval_RequestCodeExtraIndex(void (*free)(void *));
OPTIONAL int _PyCode_GetExtra(PyObject *code, ssize_t index, void **out);
OPTIONAL int PyUnstable_Code_GetExtra(PyObject *code, ssize_t index, void **out);
OPTIONAL int _PyCode_SetExtra(PyObject *code, ssize_t index, void *extra);
OPTIONAL int PyUnstable_Code_SetExtra(PyObject *code, ssize_t index, void *extra);
OPTIONAL const char *_PyMem_GetCurrentAllocatorName(void); /* NULL unless it is CPython's own */
OPTIONAL void PyMutex_Lock(PyMutex *mutex);
OPTIONAL void PyMutex_Unlock(PyMutex *mutex);
OPTIONAL int PyUnstable_TryIncRef(PyObject *object);
OPTIONAL void _Py_MergeZeroLocalRefcount(PyObject *object); /* free-threaded builds only */

PyObject *PyInit__pitviper_hook(void);

#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier) */
