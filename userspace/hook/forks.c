/*
 * Carries a session over into a forked child, which needs blocks of its own.
 *
 * The child is traced at once, but asks for those only when fork() has returned. Python drops what
 * a signal handler raises inside the at-fork callbacks, so a wait among those could cost the child
 * its SIGTERM.
 */
#include "hook/frames.h"
#include "hook/tasks.h"

/* glibc exports the first, and other C libraries the second. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
OPTIONAL int __register_atfork(void (*prepare)(void), void (*in_parent)(void),
			       void (*in_child)(void), void *library);
OPTIONAL int pthread_atfork(void (*prepare)(void), void (*in_parent)(void), void (*in_child)(void));

static __thread const void *forking_frame;
static __thread __s32 forking_instruction;

/* Once there is a block the kernel does this too, but asking it to takes a system call. */
static void wipe_process_state(void)
{
	process = (struct process_state){ 0 };
}

bool forks_watch(void)
{
	return __register_atfork
		       ? !__register_atfork(NULL, NULL, wipe_process_state, NULL)
		       : pthread_atfork && !pthread_atfork(NULL, NULL, wipe_process_state);
}

static __s32 instruction_of(const void *frame)
{
	return int_field(frame, hook.layout.frame_instruction);
}

void fork_follow(void)
{
	hook_lock();
	if (!process.epoch) {
		hook.status = (struct hook_status){ .session_id = hook.status.session_id,
						    .call_cost = hook.status.call_cost,
						    .phase = HOOK_RUNNING,
						    .is_armed = !hook.is_paused };
		process.is_in_fork = true;
		threads_drop_buffers();
		tasks_drop();
		tracer_signal(hook.is_paused ? SIGNAL_PAUSE : SIGNAL_STATUS, &hook.status);
		hook_renew_epoch();
	}
	hook_unlock();
}

void fork_note_call(void)
{
	forking_frame = shown_frame(current_frame());
	forking_instruction = forking_frame ? instruction_of(forking_frame) : 0;
}

void fork_check_return(void)
{
	for (const void *frame = shown_frame(current_frame()); frame && forking_frame;
	     frame = shown_frame(field(frame, hook.layout.frame_previous))) {
		if (frame == forking_frame && instruction_of(frame) == forking_instruction)
			return;
	}
	write_once(process.is_in_fork, false);
}
