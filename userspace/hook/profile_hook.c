/* Up to 3.11: each thread's profile function, of which there is only one. */
#include "hook/asyncio.h"
#include "hook/stack.h"
#include "hook/visits.h"

static void *profile_function_of(const PyThreadState *state)
{
	return field(state, hook.objects.thread_profile_function);
}

static void set_profile_function(PyThreadState *state, py_profile_function *function)
{
	if (_PyEval_SetProfile) {
		/* An audit hook may forbid it. */
		if (_PyEval_SetProfile(state, function, NULL))
			session_drop_error();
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

static bool starts_thread(const PyObject *callee)
{
	static const char prefix[] = "start_new";
	const PyMethodDef *method = field(callee, hook.objects.builtin_method);

	return !strncmp(method->name, prefix, sizeof(prefix) - 1);
}

/* A thread that C code started may have put its own state in front. */
static void arm_frameless_threads(void)
{
	struct saved_error error = save_error();

	for (PyThreadState *state = first_state(); state && !profile_function_of(state);
	     state = PyThreadState_Next(state)) {
		if (is_filled_in(state) && !has_frames(state))
			set_profile_function(state, on_profile_event);
		if (!is_listed(state))
			break;
	}
	restore_error(error);
}

/*
 * A thread's state heads the list as soon as start_new_thread() returns, and the thread can't run
 * before this one lets the GIL go. So even without `threading` its first call is traced.
 */
HOT_PATH void arm_new_thread(const PyObject *callee)
{
	const void *interpreter = field(PyThreadState_Get(), hook.layout.thread_interp);
	PyThreadState *newest = field(interpreter, hook.layout.interp_threads);

	if (!likely(profile_function_of(newest)) && starts_thread(callee))
		arm_frameless_threads();
}

/* From 3.11 the argument is only a wrapper of the frame. */
HOT_PATH const void *frame_of(PyObject *frame_object)
{
	return hook.layout.cframe_frame == PY_ABSENT ? frame_object : current_frame();
}

static void take_c_event(struct hook_thread *thread, const void *frame, int what, PyObject *callee)
{
	if (what != PROFILE_C_CALL) {
		stack_return_from_c(thread, frame, true);
		return;
	}

	__u64 id = builtin_id(field(callee, hook.objects.builtin_method),
			      field(callee, hook.objects.builtin_self),
			      field(callee, hook.objects.builtin_module));

	stack_enter_builtin(thread, frame, id);
}

/*
 * Nothing tells the hook that it has lost its place, but it then misses the return of the call that
 * took it. These are sys.setprofile() and the methods of cProfile.
 */
HOT_PATH bool may_replace_hook(const PyObject *callee)
{
	const char *name = ((const PyMethodDef *)field(callee, hook.objects.builtin_method))->name;

	if (likely(name[0] != 's' && name[0] != 'e' && name[0] != 'd'))
		return false;
	return (name[1] == 'e' && name[2] == 't' && !strcmp(name, "setprofile")) ||
	       (name[1] == 'n' && !strcmp(name, "enable")) ||
	       (name[1] == 'i' && !strcmp(name, "disable"));
}

static __attribute__((noinline)) void count_replacing(int what)
{
	if (!thread_if_begun() || (what != PROFILE_C_CALL && !hook.status.replacing_cnt))
		return;
	hook.status.replacing_cnt += what == PROFILE_C_CALL ? 1 : -1;
	tracer_signal(SIGNAL_STATUS, &hook.status);
}

int on_profile_event(PyObject *self, PyObject *frame_object, int what, PyObject *argument)
{
	if (what >= PROFILE_C_CALL && may_replace_hook(argument))
		count_replacing(what);
	if (what == PROFILE_C_CALL && !hook.settings.traces_builtins)
		return 0;

	VISIT;
	struct hook_thread *thread = ready_thread();

	if (!thread)
		return 0;

	const void *frame = frame_of(frame_object);

	if (what == PROFILE_CALL) {
		PyObject *code = code_of_frame(frame);

		stack_enter(thread, frame, code,
			    is_resumable(code) && frame_has_run(frame) ? EVENT_RESUME : EVENT_CALL);
	} else if (what == PROFILE_RETURN && likely(!hook.settings.follows_tasks)) {
		stack_leave(thread, frame);
	} else if (what == PROFILE_RETURN) {
		bool yields =
			is_resumable(code_of_frame(frame)) && coroutine_frame_is_suspended(frame);

		tasks_leave(thread, frame, yields ? argument : NULL);
	} else {
		if (hook.settings.traces_builtins || thread->top->frame != frame)
			take_c_event(thread, frame, what, argument);
		arm_new_thread(argument);
	}
	return 0;
}

static bool is_foreign(const PyThreadState *state)
{
	return profile_function_of(state) && profile_function_of(state) != (void *)on_profile_event;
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
	py_profile_function *wanted = is_armed ? on_profile_event : NULL;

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
	set_profile_function(PyThreadState_Get(), is_armed ? on_profile_event : NULL);
}

static void release(void)
{
}

const struct event_source profile_source = { claim, set_armed, set_armed_for, release };
