/*
 * Sends a thread the signal on which the pitviper module loads the hook.
 *
 * A signal ends the system call that a thread is in, and C code that doesn't retry then fails. So
 * the thread sends the signal to itself, at a moment when it is on its way to user mode: as a call
 * returns, or at a sample that interrupted user code. The handler then runs before any other call.
 */
#pragma once

#include "../maps.bpf.h"

static __always_inline void send_wanted_signal(struct thread_slot *thread)
{
	if (read_once(thread->wants_signal) &&
	    __sync_lock_test_and_set(&thread->wants_signal, SIGNAL_UNWANTED) == SIGNAL_WANTED)
		bpf_send_signal_thread(MAILBOX_SIGNAL);
}
