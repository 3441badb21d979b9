/* Keeps each thread's seat, stack and buffer from its first event to its exit, and sends batches.
 */
#include "hook/thread.h"

#include <pthread.h>
#include <stdlib.h>

/* About 2 ms of probes, and enough for the at-fork callbacks and a brief child. */
#define EARLY_FLUSH_CNT 1000

/*
 * A seat has the buffer of its own number in the blocks, once that is mapped. It owns its thread's
 * memory, so that the end of a session frees that of a sleeping thread too.
 */
struct seat {
	const struct hook_thread *owner;
	struct event_buffer *own_buffer;
	struct open_call *stack;
};

__thread struct hook_thread *this_thread;

static pthread_key_t exit_key;
static struct seat seats[HOOK_MAX_THREADS];
static __u32 used_seat_cnt;
static __u64 seat_era = 1;

static bool is_in_session(const struct hook_thread *thread)
{
	return hook.is_active && process.epoch && thread->seat_era == seat_era && thread->buffer;
}

struct hook_thread *thread_if_begun(void)
{
	return this_thread && is_in_session(this_thread) && !hook.is_paused ? this_thread : NULL;
}

static void set_early_flushes(struct hook_thread *thread, __u32 count)
{
	__atomic_add_fetch(&process.chore_cnt, !!count - !!thread->early_flush_cnt,
			   __ATOMIC_RELAXED);
	thread->early_flush_cnt = count;
}

void thread_flush_early(void)
{
	struct hook_thread *thread = this_thread;

	if (!thread || !thread->early_flush_cnt || !is_in_session(thread))
		return;
	set_early_flushes(thread, thread->early_flush_cnt - 1);
	tracer_signal(thread->early_flush_cnt ? SIGNAL_FLUSH : SIGNAL_BATCH, NULL);
}

/* It runs without the GIL and is no visit, so it must keep away from the buffer. */
static void on_thread_exit(void *value)
{
	struct hook_thread *thread = value;
	const struct hook_thread *owner = thread;

	this_thread = NULL;
	if (is_in_session(thread)) {
		/* Its functions have returned, and the hook wasn't told. */
		if (thread->is_watched && !hook.is_finalizing && thread->top != thread->bottom &&
		    thread->epoch == process.epoch)
			tracer_report_flag(&hook.status.is_displaced);
		tracer_signal(SIGNAL_THREAD_END, NULL);
	}
	if (__atomic_compare_exchange_n(&seats[thread->seat].owner, &owner, NULL, false,
					__ATOMIC_RELEASE, __ATOMIC_RELAXED) &&
	    is_in_session(thread))
		set_early_flushes(thread, 0);
	free(thread);
}

bool threads_init(void)
{
	return !pthread_key_create(&exit_key, on_thread_exit);
}

struct hook_thread *thread_find_or_make(void)
{
	struct hook_thread *thread = this_thread ?: calloc(1, sizeof(*thread));

	if (thread && !this_thread) {
		thread->epoch = NO_EPOCH;
		this_thread = thread;
		pthread_setspecific(exit_key, thread);
	}
	return thread;
}

bool thread_resize_stack(struct hook_thread *thread, size_t capacity)
{
	size_t depth = thread->top - thread->bottom;
	struct open_call *stack = realloc(thread->bottom, capacity * sizeof(*stack));

	if (!stack)
		return false;
	*stack = (struct open_call){ 0 };
	thread->bottom = stack;
	thread->top = stack + depth;
	thread->last_room = stack + capacity - 1;
	if (thread->seat_era)
		seats[thread->seat].stack = stack;
	return true;
}

void threads_drop_buffers(void)
{
	for (; used_seat_cnt; used_seat_cnt--) {
		struct seat *seat = &seats[used_seat_cnt - 1];

		free(seat->own_buffer);
		free(seat->stack);
		seat->own_buffer = NULL;
		seat->stack = NULL;
		write_once(seat->owner, NULL);
	}
	seat_era++;
}

static bool take_free_seat(struct hook_thread *thread)
{
	for (__u32 i = 0; i < HOOK_MAX_THREADS; i++) {
		if (!__atomic_load_n(&seats[i].owner, __ATOMIC_ACQUIRE)) {
			seats[i].owner = thread;
			thread->seat = i;
			thread->top = thread->bottom = seats[i].stack;
			used_seat_cnt = max_u64(used_seat_cnt, i + 1);
			return true;
		}
	}
	return false;
}

bool thread_has_sought_seat(const struct hook_thread *thread)
{
	return thread->seat_era == seat_era;
}

bool thread_take_seat(struct hook_thread *thread)
{
	thread->buffer = NULL;
	thread->has_own_buffer = false;
	thread->early_flush_cnt = 0;
	thread->stack_epoch = NO_EPOCH;
	thread->seat_era = seat_era;
	return take_free_seat(thread) && thread_resize_stack(thread, FIRST_STACK_CAPACITY);
}

struct event_buffer *thread_own_buffer(const struct hook_thread *thread)
{
	struct seat *seat = &seats[thread->seat];

	seat->own_buffer = seat->own_buffer ?: calloc(1, sizeof(*seat->own_buffer));
	return seat->own_buffer;
}

void thread_use_buffer(struct hook_thread *thread, struct event_buffer *buffer)
{
	struct seat *seat = &seats[thread->seat];

	/* Tasks count their steps' calls by it. */
	if (thread->buffer)
		buffer->head = thread->buffer->head;
	buffer->head.state_addr = (__u64)PyThreadState_Get();
	thread->buffer = buffer;
	thread->has_own_buffer = buffer == seat->own_buffer;
	tracer_signal(SIGNAL_USE_BUFFER, buffer);
	set_early_flushes(thread, thread->has_own_buffer ? EARLY_FLUSH_CNT : 0);
	if (!thread->has_own_buffer) {
		free(seat->own_buffer);
		seat->own_buffer = NULL;
	}
}

void thread_send_batch(struct hook_thread *thread)
{
	/* The calibration has a buffer of its own, which nobody reads. */
	if (!thread->seat_era)
		return;

	const struct hook_call_cost *cost = &hook.status.call_cost;
	__u64 start_ticks = read_ticks();
	/* Any longer, and the thread has lost its CPU meanwhile. */
	__u64 most_ticks = EVENT_BATCH_CNT * (cost->inner_ticks + cost->outer_ticks);

	tracer_signal(SIGNAL_BATCH, NULL);
	collections_check();
	thread->batch_ticks += min_u64(excess_u64(read_ticks(), start_ticks), most_ticks);
	if (read_once(thread->buffer->wants_reset) || !tracer_is_attached() ||
	    ((thread->has_own_buffer || tasks_lack_memory()) && tracer_may_be_asked()))
		thread->epoch = NO_EPOCH;
	append_event(thread->buffer, EVENT_OVERHEAD, 0);
}

void threads_stop_watching(void)
{
	struct hook_thread *thread = thread_if_begun();

	hook.is_finalizing = true;
	if (!hook.is_active)
		return;
	hook.status.is_armed = false;
	hook.status.is_displaced |= thread && !reports_calls(PyThreadState_Get());
	tracer_signal(SIGNAL_STATUS, &hook.status);
	if (thread && thread->has_own_buffer)
		set_early_flushes(thread, EARLY_FLUSH_CNT);
	for (__u32 i = 0; !hook.has_monitoring && i < used_seat_cnt; i++) {
		struct event_buffer *buffer =
			seats[i].own_buffer ?: block_item(&process.blocks, BLOCK_BUFFERS, i);

		if (buffer)
			buffer->head.watched_addr = 0;
	}
}
