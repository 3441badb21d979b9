/* Up to 3.11: the profile function, which gets every event. This is the hot path. */
#include "hook/asyncio.h"
#include "hook/calls.h"
#include "hook/profile_hook.h"
#include "hook/thread_prepare.h"
#include "hook/visits.h"

static bool starts_thread(const PyObject *callee)
{
	static const char prefix[] = "start_new";
	const PyMethodDef *method = field(callee, hook.objects.builtin_method);

	return !strncmp(method->name, prefix, sizeof(prefix) - 1);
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
		profile_arm_frameless_threads();
}

/* From 3.11 the argument is only a wrapper of the frame. */
HOT_PATH const void *frame_of(PyObject *frame_object)
{
	return hook.objects.frame_object_frame == PY_ABSENT
		       ? frame_object
		       : field(frame_object, hook.objects.frame_object_frame);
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

	if (!likely(what >= PROFILE_C_CALL || frame == current_frame())) {
		if (what == PROFILE_CALL)
			stack_enter_compiled(thread, code_of_frame(frame), EVENT_CALL);
		else
			stack_leave_compiled(thread, code_of_frame(frame));
	} else if (what == PROFILE_CALL) {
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
