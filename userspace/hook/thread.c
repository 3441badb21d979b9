#include "hook/thread.h"

#include <pthread.h>
#include <stdlib.h>

#define FIRST_STACK_CAPACITY 64
#define NO_EPOCH (~0ULL)

__thread struct hook_thread *this_thread;

static pthread_key_t exit_key;

static bool has_buffer(const struct hook_thread *thread)
{
	return hook.process->area && thread->area_number == hook.area_cnt;
}

static bool is_in_session(const struct hook_thread *thread)
{
	return hook.is_active && has_buffer(thread) && thread->session_number == hook.session_cnt;
}

struct hook_thread *thread_if_begun(void)
{
	return this_thread && is_in_session(this_thread) && !hook.is_paused ? this_thread : NULL;
}

static void on_thread_exit(void *value)
{
	struct hook_thread *thread = value;

	this_thread = NULL;
	if (is_in_session(thread)) {
		/* Its functions have returned, and the hook wasn't told. */
		if (thread->buffer->head.watched_addr && thread->top != thread->bottom &&
		    thread->epoch == hook.process->epoch)
			hook.process->area->header.is_displaced = true;
		tracer_signal(SIGNAL_THREAD_END, NULL);
	}
	if (has_buffer(thread))
		__atomic_store_n(&thread->buffer->is_taken, false, __ATOMIC_RELEASE);
	thread_free(thread);
}

bool threads_init(void)
{
	return !pthread_key_create(&exit_key, on_thread_exit);
}

struct hook_thread *thread_new(void)
{
	struct hook_thread *thread = calloc(1, sizeof(*thread));
	struct open_call *stack = calloc(FIRST_STACK_CAPACITY, sizeof(*stack));

	if (!thread || !stack) {
		free(thread);
		free(stack);
		return NULL;
	}
	thread->epoch = NO_EPOCH;
	thread->top = thread->bottom = stack;
	thread->last_room = stack + FIRST_STACK_CAPACITY - 1;
	return thread;
}

void thread_free(struct hook_thread *thread)
{
	free(thread->bottom);
	free(thread);
}

static bool take_buffer(struct hook_thread *thread)
{
	struct hook_area *area = hook.process->area;

	for (size_t i = 0; i < HOOK_MAX_THREADS; i++) {
		if (!read_once(area->buffers[i].is_taken) &&
		    !__atomic_exchange_n(&area->buffers[i].is_taken, true, __ATOMIC_ACQUIRE)) {
			thread->buffer = &area->buffers[i];
			thread->area_number = hook.area_cnt;
			thread->session_number = 0;
			return true;
		}
	}
	return false;
}

/* Returns whether the thread's calls reach the hook, which a collection's callback doesn't show. */
static bool watch_state(struct event_buffer_head *head)
{
	const PyThreadState *state = PyThreadState_Get();

	head->state_addr = (__u64)state;
	if (hook.has_monitoring)
		return true;
	if (field(state, hook.objects.thread_profile_function) != (void *)on_profile_event)
		return false;
	head->watched_value = (__u64)on_profile_event;
	head->watched_addr =
		hook.is_finalizing ? 0 : (__u64)state + hook.objects.thread_profile_function;
	return true;
}

static struct hook_thread *find_or_make_thread(void)
{
	struct hook_thread *thread = this_thread ? this_thread : thread_new();

	if (thread && !this_thread) {
		this_thread = thread;
		pthread_setspecific(exit_key, thread);
	}
	if (!thread || has_buffer(thread))
		return thread;
	/* Once for each session, as the search is long. */
	if (thread->session_number == hook.session_cnt && !thread->buffer)
		return NULL;
	if (take_buffer(thread))
		return thread;
	thread->buffer = NULL;
	thread->session_number = hook.session_cnt;
	__atomic_add_fetch(&hook.process->area->header.refused_thread_cnt, 1, __ATOMIC_RELAXED);
	return NULL;
}

struct hook_thread *thread_prepare(void)
{
	/* Read first: a pause that comes after the check must leave this thread out of date. */
	__u64 epoch = __atomic_load_n(&hook.process->epoch, __ATOMIC_ACQUIRE);
	struct hook_thread *thread = session_wants_events() ? find_or_make_thread() : NULL;

	if (!thread || !watch_state(&thread->buffer->head))
		return NULL;
	if (!epoch)
		epoch = hook.process->epoch;
	/* A forked child comes by here for each event, until it has waited for the recorder. */
	thread->epoch = hook.process->awaits_welcome ? NO_EPOCH : epoch;
	if (thread->stack_epoch == epoch && !thread->buffer->wants_reset)
		return thread;
	thread->stack_epoch = epoch;
	if (thread->session_number != hook.session_cnt) {
		thread->session_number = hook.session_cnt;
		tracer_signal(SIGNAL_THREAD_START, thread->buffer);
	}
	thread->buffer->wants_reset = false;
	thread->top = thread->bottom;
	emit(thread, EVENT_RESET, 0);
	return thread;
}

void thread_send_batch(struct hook_thread *thread)
{
	/* The calibration has a buffer of its own, which nobody reads. */
	if (!thread->session_number)
		return;

	__u64 start_ticks = read_ticks();
	/* Any longer, and the thread has lost its CPU meanwhile. */
	__u64 most_ticks =
		EVENT_BATCH_CNT * (hook.call_cost.inner_ticks + hook.call_cost.outer_ticks);

	tracer_signal(SIGNAL_BATCH, NULL);
	collections_check();
	thread->batch_ticks += min_u64(excess_u64(read_ticks(), start_ticks), most_ticks);
	if (read_once(thread->buffer->wants_reset) || !tracer_is_attached())
		thread->epoch = NO_EPOCH;
	append_event(thread->buffer, EVENT_OVERHEAD, 0);
}

void threads_stop_watching(void)
{
	struct hook_area *area = hook.process->area;
	const struct hook_thread *thread = this_thread;

	hook.is_finalizing = true;
	if (area)
		area->header.is_armed = false;
	if (!area || hook.has_monitoring)
		return;
	if (thread && is_in_session(thread) && !hook.is_paused &&
	    field(PyThreadState_Get(), hook.objects.thread_profile_function) !=
		    (void *)on_profile_event)
		area->header.is_displaced = true;
	/* Buffers are taken from the front, and one that was never used has no events. */
	for (size_t i = 0; i < HOOK_MAX_THREADS && area->buffers[i].head.written_cnt; i++)
		area->buffers[i].head.watched_addr = 0;
}
