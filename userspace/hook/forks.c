/*
 * Carries a session over into a forked child, which needs an area of its own.
 *
 * The child is traced at once, but must wait until the recorder has that area: it may be gone a
 * moment later. It waits only when fork() has returned. Python drops what a signal handler raises
 * inside the at-fork callbacks, so a wait among those could cost the child its SIGTERM.
 */
#include "hook/stack.h"

/* A tracer that is stopped must not make every fork slow. The child is traced all the same. */
#define FORK_PATIENCE_NS (500 * NS_PER_MS)

static const void *forking_frame;
static __s32 forking_instruction;

static __s32 instruction_of(const void *frame)
{
	return int_field(frame, hook.layout.frame_instruction);
}

bool fork_follow(void)
{
	hook_lock();
	if (!hook.process->area && tracer_open_area()) {
		struct hook_header *header = &hook.process->area->header;

		header->call_cost = hook.call_cost;
		header->settings = hook.settings;
		header->is_armed = !hook.is_paused;
		forking_frame = NULL;
		if (hook.settings.follows_tasks)
			tasks_begin(true);
		hook.process->awaits_welcome = true;
		tracer_tell(ASK_TO_FOLLOW_FORK);
		if (hook.is_paused)
			tracer_signal(SIGNAL_PAUSE, NULL);
		session_renew_epoch();
	}
	hook_unlock();
	return hook.process->area;
}

void fork_begin_callbacks(void)
{
	if (!read_once(hook.is_active) || !tracer_is_attached() || !fork_follow())
		return;
	forking_frame = shown_frame(current_frame());
	forking_instruction = forking_frame ? instruction_of(forking_frame) : 0;
	stack_send_own();
}

static bool is_inside_fork(void)
{
	for (const void *frame = shown_frame(current_frame()); frame && forking_frame;
	     frame = shown_frame(field(frame, hook.layout.frame_previous))) {
		if (frame == forking_frame)
			return instruction_of(frame) == forking_instruction;
	}
	return false;
}

bool fork_await_welcome(bool may_put_off)
{
	if ((may_put_off && is_inside_fork()) ||
	    !__atomic_exchange_n(&hook.process->awaits_welcome, false, __ATOMIC_ACQ_REL))
		return true;

	struct hook_thread *thread = thread_if_begun();

	if (thread)
		emit(thread, EVENT_CARRY, TRACE_TRACER);

	enum hook_answer answer = tracer_await_answer(FORK_PATIENCE_NS);

	if (thread)
		emit(thread, EVENT_LEAVE, 0);
	return answer != ANSWER_NO;
}
