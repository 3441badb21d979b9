/* Begins a session: clears the last one, claims the events, gets memory, calibrates and arms. */
#include "hook/functions.h"
#include "hook/tasks.h"
#include "hook/thread_prepare.h"
#include "hook/visits.h"

/* An earlier tracer may have been killed while the program made no call. */
static bool clear_last_session(void)
{
	session_end();
	hook_lock();

	bool is_clear = visits_release_memory(true);

	if (is_clear)
		tasks_drop();
	hook_unlock();
	return is_clear;
}

/* Asks before the program's first call is traced, so that a refusal leaves no half of a trace. */
static bool get_first_blocks(void)
{
	hook_lock();
	memory_reach(BLOCK_BUFFERS, 0);
	hook_unlock();
	session_try_to_begin_tasks(PyDict_GetItemString(PySys_GetObject("modules"), "asyncio"));
	return !process.is_dismissed;
}

static bool audit_hooks_agree(void)
{
	if (hook.has_monitoring ? !PySys_Audit("sys.monitoring.register_callback", "O", Py_None)
				: !PySys_Audit("sys.setprofile", NULL))
		return true;
	errors_drop();
	return false;
}

/* A signal's handler that raises inside an audit hook does so once, and a refusal comes again. */
static enum hook_phase claim_event_source(struct saved_error *error_to_pass_on)
{
	int refusal_cnt = 0;

	while (refusal_cnt < 2 && !audit_hooks_agree())
		refusal_cnt++;
	if (refusal_cnt == 2) {
		restore_error(*error_to_pass_on);
		PyErr_Clear();
		*error_to_pass_on = (struct saved_error){ 0 };
		return HOOK_AUDIT_REFUSES;
	}

	enum hook_phase phase = event_source()->claim();

	return phase != HOOK_STARTING && error_to_pass_on->type ? event_source()->claim() : phase;
}

static void begin(bool starts_paused, PyObject *calibration_loop, PyObject *empty_function,
		  struct saved_error *error_to_pass_on)
{
	VISIT;

	tracer_report_phase(functions_begin_session() ? claim_event_source(error_to_pass_on)
						      : HOOK_NO_MEMORY);
	if (hook.status.phase != HOOK_STARTING)
		return;
	if (!get_first_blocks()) {
		event_source()->release();
		session_leave();
		return;
	}
	regions_forget();
	hook_renew_epoch();
	hook.watches_switches = PyDict_GetItemString(PySys_GetObject("modules"), "greenlet");
	hook.is_paused = false;
	if (starts_paused)
		session_mark_paused(true);
	hook.status.call_cost = calibrate(calibration_loop, empty_function);
	collections_watch(&collection_callback);
	hook.is_active = true;
	arm_as_needed();
	if (hook.status.phase == HOOK_STARTING)
		tracer_report_phase(HOOK_RUNNING);
	thread_send_stack();
}

/* A signal handler can run in the calibration, or in an audit hook. The script tells which. */
void session_begin(__u64 session_id, unsigned options, PyObject *calibration_loop,
		   PyObject *empty_function)
{
	struct saved_error error = { 0 };

	if (hook.is_finalizing) {
		tracer_report_flag(&hook.status.misses_interpreter);
		return;
	}
	/* This script may be one that a killed tracer left. */
	if (!pitviper_signal_semaphore)
		return;
	if (!clear_last_session()) {
		tracer_signal(SIGNAL_STATUS, &(struct hook_status){ .session_id = session_id,
								    .phase = HOOK_STILL_LEAVING });
		return;
	}
	hook.status = (struct hook_status){ session_id };
	hook.settings =
		(struct hook_settings){ options & HOOK_USES_TICKS, options & HOOK_TRACES_BUILTINS,
					options & HOOK_FOLLOWS_TASKS };
	hook.clock_offset_ns = 0;
	hook.session_cnt++;
	process.is_dismissed = process.is_in_fork = false;
	process.waited_ns = process.unanswered_cnt = 0;
	errors_keep_in(&error);
	begin(options & HOOK_STARTS_PAUSED, calibration_loop, empty_function, &error);
	errors_keep_in(NULL);
	restore_error(error);
}
