/* One tracer's stay in this process: its start, its pauses and its end. */
#include "hook/stack.h"
#include "hook/visits.h"

/* Arming and disarming make the interpreter redo its code, so a short pause isn't worth that. */
#define PAUSED_EVENTS_BEFORE_DISARMING 20000

struct hook hook;

static __u32 paused_event_cnt;
static __thread struct saved_error *error_to_pass_on;

void session_renew_epoch(void)
{
	__atomic_store_n(&process.epoch, __atomic_add_fetch(&hook.epoch_cnt, 1, __ATOMIC_RELAXED),
			 __ATOMIC_RELEASE);
}

/* Another thread may change its mind while this one is inside the interpreter. */
static void arm_as_needed(void)
{
	bool was_wanted;

	do {
		was_wanted = hook.is_active && !read_once(hook.is_paused);
		event_source()->set_armed(was_wanted);
	} while (was_wanted != (read_once(hook.is_active) && !read_once(hook.is_paused)));
	if (was_wanted && !hook.is_finalizing)
		tracer_report_flag(&hook.status.is_armed);
}

void session_mark_paused(bool is_paused)
{
	if (hook.is_paused == is_paused)
		return;
	hook.status.is_armed = false;
	tracer_signal(is_paused ? SIGNAL_PAUSE : SIGNAL_RESUME, &hook.status);
	hook.is_paused = is_paused;
	if (hook.settings.follows_tasks) {
		/* Forgetting takes a while, in which other threads must send no more calls. */
		if (is_paused)
			session_renew_epoch();
		tasks_forget();
	}
	paused_event_cnt = 0;
	session_renew_epoch();
}

void session_set_paused(bool is_paused)
{
	hook_lock();

	bool resumes = hook.is_paused && !is_paused;

	session_mark_paused(is_paused);
	hook_unlock();
	if (resumes) {
		arm_as_needed();
		stack_send_own();
	}
}

void session_watch_switches(void)
{
	if (hook.watches_switches)
		return;
	hook.watches_switches = true;
	arm_as_needed();
}

static void leave(void)
{
	if (hook.status.phase < HOOK_LEFT)
		tracer_report_phase(HOOK_LEFT);
	visits_release_memory_later();
}

void session_end(void)
{
	if (!__atomic_exchange_n(&hook.is_active, false, __ATOMIC_SEQ_CST))
		return;

	struct saved_error error = save_error();

	session_renew_epoch();
	/* What it holds may belong to an interpreter that has gone. */
	if (!hook.is_finalizing) {
		event_source()->set_armed(false);
		event_source()->release();
		collections_release();
	}
	leave();
	restore_error(error);
}

/* Returns whether it has begun them. */
static bool try_to_begin_tasks(bool may_have_older_tasks)
{
	hook_lock();

	bool has_begun = tasks_lack_memory() && tasks_begin(may_have_older_tasks);

	hook_unlock();
	if (tasks_lack_memory() && tracer_is_attached())
		tracer_report_flag(&hook.status.misses_tasks);
	return has_begun;
}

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
	try_to_begin_tasks(PyDict_GetItemString(PySys_GetObject("modules"), "asyncio"));
	return !process.is_dismissed;
}

static bool audit_hooks_agree(void)
{
	if (hook.has_monitoring ? !PySys_Audit("sys.monitoring.register_callback", "O", Py_None)
				: !PySys_Audit("sys.setprofile", NULL))
		return true;
	session_drop_error();
	return false;
}

/* A signal's handler that raises inside an audit hook does so once, and a refusal comes again. */
static enum hook_phase claim_event_source(void)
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

static void begin(bool starts_paused, PyObject *calibration_loop, PyObject *empty_function)
{
	VISIT;

	tracer_report_phase(functions_begin_session() ? claim_event_source() : HOOK_NO_MEMORY);
	if (hook.status.phase != HOOK_STARTING)
		return;
	if (!get_first_blocks()) {
		event_source()->release();
		leave();
		return;
	}
	regions_forget();
	session_renew_epoch();
	hook.watches_switches = PyDict_GetItemString(PySys_GetObject("modules"), "greenlet");
	hook.is_paused = false;
	if (starts_paused)
		session_mark_paused(true);
	hook.status.call_cost = calibrate(calibration_loop, empty_function);
	collections_watch();
	hook.is_active = true;
	arm_as_needed();
	if (hook.status.phase == HOOK_STARTING)
		tracer_report_phase(HOOK_RUNNING);
	stack_send_own();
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
	error_to_pass_on = &error;
	begin(options & HOOK_STARTS_PAUSED, calibration_loop, empty_function);
	error_to_pass_on = NULL;
	restore_error(error);
}

void session_drop_error(void)
{
	struct saved_error error = save_error();

	/* One with no traceback came from C, and so from no handler. */
	if (error_to_pass_on && !error_to_pass_on->type && error.traceback) {
		*error_to_pass_on = error;
		return;
	}
	restore_error(error);
	PyErr_Clear();
}

bool session_is_alive(void)
{
	if (!read_once(hook.is_active))
		return false;
	if (tracer_is_attached() && !process.epoch)
		fork_follow();
	if (process.is_in_fork)
		fork_check_return();
	if (!process.is_in_fork && tasks_lack_memory() && try_to_begin_tasks(true))
		session_renew_epoch();
	if (!tracer_is_attached())
		session_end();
	return read_once(hook.is_active);
}

bool session_wants_events(void)
{
	if (!read_once(hook.is_active) || read_once(process.is_dismissed))
		return false;
	if (!read_once(hook.is_paused))
		return true;
	if (++paused_event_cnt == PAUSED_EVENTS_BEFORE_DISARMING) {
		struct saved_error error = save_error();

		arm_as_needed();
		restore_error(error);
	}
	return false;
}
