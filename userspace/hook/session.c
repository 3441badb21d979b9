/* One tracer's stay in this process: whether it lasts, whether it is paused, and its end. */
#include "hook/tasks.h"
#include "hook/visits.h"

/* Arming and disarming make the interpreter redo its code, so a short pause isn't worth that. */
#define PAUSED_EVENTS_BEFORE_DISARMING 20000

static __u32 paused_event_cnt;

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
			hook_renew_epoch();
		tasks_forget();
	}
	paused_event_cnt = 0;
	hook_renew_epoch();
}

void session_leave(void)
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

	hook_renew_epoch();
	/* What it holds may belong to an interpreter that has gone. */
	if (!hook.is_finalizing) {
		event_source()->set_armed(false);
		event_source()->release();
		collections_release();
	}
	session_leave();
	restore_error(error);
}

bool session_try_to_begin_tasks(bool may_have_older_tasks)
{
	hook_lock();

	bool has_begun = tasks_lack_memory() && tasks_begin(may_have_older_tasks);

	hook_unlock();
	if (tasks_lack_memory() && tracer_is_attached())
		tracer_report_flag(&hook.status.misses_tasks);
	return has_begun;
}

bool session_is_alive(void)
{
	if (!read_once(hook.is_active))
		return false;
	if (tracer_is_attached() && !process.epoch)
		fork_follow();
	if (process.is_in_fork)
		fork_check_return();
	if (!process.is_in_fork && tasks_lack_memory() && session_try_to_begin_tasks(true))
		hook_renew_epoch();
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
