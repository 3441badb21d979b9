/* A thread's buffer of events. */
#pragma once

#include "hook/hook.h"

#define NO_EPOCH (~0ULL)
#define FIRST_STACK_CAPACITY 64

enum open_call_kind {
	OPEN_FRAME,
	/* These have no frame of their own, and carry that of the function that they are in. */
	OPEN_REGION,
	OPEN_PLACE, /* of a task's step; it has the frame that follows it */
	OPEN_BUILTIN,
	OPEN_COMPILED, /* a Cython function that reports to profilers */
	OPEN_COLLECTION,
};

/* One level of the stack as BPF has been told of it. */
struct open_call {
	const void *frame;
	__u64 id;
	enum open_call_kind kind;
	__u32 place; /* with --tasks, once it has been needed */
};

/* The latest yield in a step, if that was the thread's latest event. */
struct yield {
	const void *to_frame;
	long to_position;
	const PyObject *value;
	const void *frame; /* the first that yielded this value */
	__u32 place;
};

/* With --tasks. The indexes are into struct task_area, and the objects are only compared. */
struct thread_tasks {
	__u64 area_cnt;
	__u32 first_tally;
	__u32 last_tally;
	bool has_sent_owner;

	__u64 record_era;
	const void *newest_link;
	const PyObject *searched_loop;
	__u32 open_spawn;
	__u32 running; /* the innermost record that has been entered */
	const void *running_task;
	const void *entry_frame;
	__u32 switched_place; /* from which it has gone into another greenlet */
	struct yield yield;
	/* The wait of a task first seen as it woke, and how far its frames were followed. */
	__u64 unplaced_ticks;
	__u32 unplaced_under;
};

struct hook_thread {
	__u64 epoch;
	struct event_buffer *buffer;
	struct open_call *top; /* at `bottom`, which has no frame, when nothing is open */
	struct open_call *last_room;
	struct open_call *bottom;
	__u64 stack_epoch; /* in which it last sent its whole stack */
	__u64 seat_era;	   /* in which it got its seat, or was refused one; 0 for the calibration */
	__u32 seat;
	__u32 early_flush_cnt; /* so many more of its events are sent one by one */
	bool has_own_buffer;   /* from the heap, and not in a block */
	bool is_watched;       /* BPF checks that it keeps the hook as its profile function */
	__u64 batch_ticks;     /* spent on sending batches */
	struct thread_tasks tasks;
};

extern __thread struct hook_thread *this_thread;

bool threads_init(void);
/* Returns false, and leaves it as it was, if there is no memory. */
bool thread_resize_stack(struct hook_thread *thread, size_t capacity);
/* Returns NULL if there is no memory. */
struct hook_thread *thread_find_or_make(void);
/* Whether it has had a seat, or been refused one, since the buffers were last dropped. */
bool thread_has_sought_seat(const struct hook_thread *thread);
/* These three are called under the lock. The first returns false without a seat or a stack. */
bool thread_take_seat(struct hook_thread *thread);
/* Its seat's buffer on the heap, or NULL if there is no memory. */
struct event_buffer *thread_own_buffer(const struct hook_thread *thread);
void thread_use_buffer(struct hook_thread *thread, struct event_buffer *buffer);
/* This thread, if it has a stream that takes events. It starts nothing. */
struct hook_thread *thread_if_begun(void);
void thread_send_batch(struct hook_thread *thread);
/* As a thread leaves the hook, while process.chore_cnt is above 0. */
void thread_flush_early(void);
/* Under the lock, when no thread can be using one: after a session, or in a forked child. */
void threads_drop_buffers(void);
/* For the end of the interpreter, which takes the profile function from every thread. */
void threads_stop_watching(void);

/* A collection's callback comes without a profile function too, and then starts no stream. */
static inline bool reports_calls(const PyThreadState *state)
{
	return hook.has_monitoring ||
	       field(state, hook.objects.thread_profile_function) == (void *)hook.profile_function;
}

/* Returns whether there is room for another. */
HOT_PATH bool append_event(struct event_buffer *buffer, enum trace_event_kind kind,
			   __u64 function_id)
{
	__u64 written_cnt = buffer->head.written_cnt;

	buffer->events[written_cnt % EVENT_BATCH_CNT] =
		(struct trace_event){ read_ticks() << EVENT_KIND_BITS | kind, function_id };
	/* BPF may read the buffer at any instruction. */
	order_on_this_cpu();
	write_once(buffer->head.written_cnt, ++written_cnt);
	return written_cnt % EVENT_BATCH_CNT;
}

HOT_PATH void emit(struct hook_thread *thread, enum trace_event_kind kind, __u64 function_id)
{
	if (!likely(append_event(thread->buffer, kind, function_id)))
		thread_send_batch(thread);
}
