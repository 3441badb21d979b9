/* Pauses or resumes a session from one of the program's threads. */
#include "hook/thread_prepare.h"

void session_set_paused(bool is_paused)
{
	hook_lock();

	bool resumes = hook.is_paused && !is_paused;

	session_mark_paused(is_paused);
	hook_unlock();
	if (resumes) {
		arm_as_needed();
		thread_send_stack();
	}
}
