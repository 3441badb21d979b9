/* Turns the interpreter's events on and off, as the session's state asks. */
#include "hook/hook.h"

/* Another thread may change its mind while this one is inside the interpreter. */
void arm_as_needed(void)
{
	bool was_wanted;

	do {
		was_wanted = hook.is_active && !read_once(hook.is_paused);
		event_source()->set_armed(was_wanted);
	} while (was_wanted != (read_once(hook.is_active) && !read_once(hook.is_paused)));
	if (was_wanted && !hook.is_finalizing)
		tracer_report_flag(&hook.status.is_armed);
}

void arm_for_switches(void)
{
	if (hook.watches_switches)
		return;
	hook.watches_switches = true;
	arm_as_needed();
}
