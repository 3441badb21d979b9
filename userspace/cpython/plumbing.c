#include "cpython/plumbing.h"

#include "util/alloc.h"
#include "util/text.h"

#include <string.h>

bool py_is_eval_symbol(const char *symbol)
{
	return text_starts_with(symbol, PY_EVAL_SYMBOL);
}

bool py_is_plumbing_symbol(const char *symbol)
{
	static const char *const starts[] = {
		"_PyEval_",
		"PyEval_Eval",
		"_PyEvalFrame",
		"_PyFrame_",
		"_TAIL_CALL_",
		"py_trampoline_evaluator",
		"PyObject_Call",
		"_PyObject_Call",
		"_PyObject_MakeTpCall",
		"_PyObject_FastCall",
		"PyEval_Call",
		"PyCFunction_Call",
		"_PyCFunction_",
		"_PyMethodDef_",
		"_Py_Call",
		"_Py_BuiltinCall",
		"_PyCall",
		"cfunction_",
		"call_",
		"do_call_core",
		"function_code_fastcall",
		"object_vacall",
		"callmethod",
		"trace_call_function",
		"slot_",
		"wrap_",
		"wrapper_call",
		"wrapperdescr_",
		"type_call",
		"property_descr_get",
		"partial_call",
		"gen_",
		"_PyGen_",
		"_gen_throw",
		"PyIter_Send",
		"async_gen_",
		"task_step",
		"task_wakeup",
		"TaskStepMethWrapper_call",
		"context_run",
		"_contextvars_Context_run",
		"builtin_exec",
		"builtin_eval",
		"builtin___build_class__",
		"builtin___import__",
		"import_",
		"PyImport_Import",
		"run_mod",
		"run_eval_code_obj",
		"PyRun_",
		"_PyRun_",
		"pyrun_",
		"pymain_",
		"Py_RunMain",
		"Py_BytesMain",
		"thread_run",
		"t_bootstrap",
		"pythread_wrapper",
	};

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		if (text_starts_with(symbol, starts[i]))
			return true;
	}
	return strcasestr(symbol, "vectorcall");
}
