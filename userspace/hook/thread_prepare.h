/* Makes a thread ready for an event. */
#pragma once

#include "hook/thread.h"

struct hook_thread *thread_prepare(void);
/* Makes the open calls those of this thread as it stands, if events are wanted. */
void thread_send_stack(void);

/* Returns NULL where events aren't wanted. */
HOT_PATH struct hook_thread *ready_thread(void)
{
	struct hook_thread *thread = this_thread;

	if (likely(thread && thread->epoch == process.epoch && pitviper_signal_semaphore))
		return thread;
	return thread_prepare();
}
