/* Up to 3.11: each thread's profile function, of which there is only one. */
#include "hook/profile_hook.h"

static void set_profile_function(PyThreadState *state, py_profile_function *function)
{
	if (_PyEval_SetProfile) {
		/* An audit hook may forbid it. */
		if (_PyEval_SetProfile(state, function, NULL))
			errors_drop();
		return;
	}

	PyThreadState *own_state = PyThreadState_Swap(state);

	PyEval_SetProfile(function, NULL);
	PyThreadState_Swap(own_state);
}

static PyThreadState *first_state(void)
{
	return PyInterpreterState_ThreadHead(PyInterpreterState_Main());
}

static bool is_listed(const PyThreadState *wanted)
{
	PyThreadState *state = first_state();

	while (state && state != wanted)
		state = PyThreadState_Next(state);
	return state;
}

/* 3.11 lists a state a moment before it is filled in. */
static bool is_filled_in(const PyThreadState *state)
{
	return hook.layout.cframe_frame == PY_ABSENT || field(state, hook.layout.thread_frame);
}

static bool has_frames(const PyThreadState *state)
{
	const void *frame = field(state, hook.layout.thread_frame);

	return frame &&
	       (hook.layout.cframe_frame == PY_ABSENT || field(frame, hook.layout.cframe_frame));
}

/* A thread that C code started may have put its own state in front. */
void profile_arm_frameless_threads(void)
{
	struct saved_error error = save_error();

	for (PyThreadState *state = first_state(); state && !profile_function_of(state);
	     state = PyThreadState_Next(state)) {
		if (is_filled_in(state) && !has_frames(state))
			set_profile_function(state, hook.profile_function);
		if (!is_listed(state))
			break;
	}
	restore_error(error);
}

static bool is_foreign(const PyThreadState *state)
{
	return profile_function_of(state) &&
	       profile_function_of(state) != (void *)hook.profile_function;
}

static enum hook_phase claim(void)
{
	for (PyThreadState *state = first_state(); state; state = PyThreadState_Next(state)) {
		if (is_foreign(state))
			return HOOK_PROFILER_IN_USE;
	}
	return HOOK_STARTING;
}

static void set_armed(bool is_armed)
{
	py_profile_function *wanted = is_armed ? hook.profile_function : NULL;

	for (PyThreadState *state = first_state(); state; state = PyThreadState_Next(state)) {
		if (is_foreign(state)) {
			if (is_armed)
				tracer_report_flag(&hook.status.is_displaced);
		} else if (is_filled_in(state) && profile_function_of(state) != (void *)wanted) {
			set_profile_function(state, wanted);
			/* An audit hook can let the GIL go, and that thread end. */
			if (!is_listed(state))
				state = first_state();
		}
	}
}

static void set_armed_for(PyObject *const codes[2], bool is_armed)
{
	set_profile_function(PyThreadState_Get(), is_armed ? hook.profile_function : NULL);
}

static void release(void)
{
}

const struct event_source profile_source = { claim, set_armed, set_armed_for, release };
