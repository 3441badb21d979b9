/*
 * The slow way into an event: looks at the session, and gives the thread a buffer.
 *
 * A buffer belongs in a shared block, where the recorder finds the last events even of a process
 * that was killed. But a thread never waits long for one. Until it has one it uses the heap, which
 * BPF reads just as well, and sends its first events one by one, in case those are its last.
 */
#include "hook/thread_prepare.h"

#include "hook/stack.h"

static void give_first_buffer(struct hook_thread *thread)
{
	bool has_seat = thread_take_seat(thread);
	struct event_buffer *buffer = has_seat ? memory_reach(BLOCK_BUFFERS, thread->seat) : NULL;

	if (process.is_dismissed)
		return;
	if (has_seat && !buffer)
		buffer = thread_own_buffer(thread);
	if (buffer)
		thread_use_buffer(thread, buffer);
	else
		tracer_signal(SIGNAL_THREAD_REFUSED, NULL);
}

static void renew_buffer(struct hook_thread *thread)
{
	struct event_buffer *shared;

	hook_lock();
	if (!thread_has_sought_seat(thread))
		give_first_buffer(thread);
	else if ((shared = memory_reach(BLOCK_BUFFERS, thread->seat)))
		thread_use_buffer(thread, shared);
	hook_unlock();
}

static void watch_state(struct hook_thread *thread, const PyThreadState *state)
{
	struct event_buffer_head *head = &thread->buffer->head;

	thread->is_watched = !hook.has_monitoring && !hook.is_finalizing;
	head->watched_value = (__u64)hook.profile_function;
	head->watched_addr =
		thread->is_watched ? (__u64)state + hook.objects.thread_profile_function : 0;
}

static struct hook_thread *thread_with_buffer(void)
{
	struct hook_thread *thread = thread_find_or_make();

	if (thread && (!thread_has_sought_seat(thread) || thread->has_own_buffer))
		renew_buffer(thread);
	return thread && thread->buffer ? thread : NULL;
}

struct hook_thread *thread_prepare(void)
{
	if (!session_is_alive())
		return NULL;

	/* Read first: a pause that comes after the check must leave this thread out of date. */
	__u64 epoch = __atomic_load_n(&process.epoch, __ATOMIC_ACQUIRE);
	const PyThreadState *state = PyThreadState_Get();
	struct hook_thread *thread =
		session_wants_events() && reports_calls(state) ? thread_with_buffer() : NULL;

	if (!thread)
		return NULL;
	watch_state(thread, state);
	/* A forked child comes by here for each event, to see whether fork() has returned. */
	thread->epoch = process.is_in_fork ? NO_EPOCH : epoch;
	if (thread->stack_epoch == epoch && !thread->buffer->wants_reset)
		return thread;
	thread->stack_epoch = epoch;
	thread->buffer->wants_reset = false;
	thread->top = thread->bottom;
	emit(thread, EVENT_RESET, 0);
	return thread;
}

void thread_send_stack(void)
{
	struct hook_thread *thread = ready_thread();

	if (thread)
		stack_match(thread, current_frame());
}
