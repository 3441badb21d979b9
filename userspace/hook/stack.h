/*
 * Turns the interpreter's events into those of BPF, keeping the two stacks the same.
 *
 * Each event is checked against the real frames with one comparison. Where that fails, as in
 * mid-call or after a greenlet switch, the stack is read afresh.
 */
#pragma once

#include "hook/frames.h"
#include "hook/thread.h"

/* Makes the open calls those of a frame and its callers. */
void stack_match(struct hook_thread *thread, const void *frame);
void stack_reach_caller(struct hook_thread *thread, const void *frame, const PyObject *code);
void stack_leave_slowly(struct hook_thread *thread, const void *frame);
void stack_reenter_regions(struct hook_thread *thread, const void *frame);
__u64 stack_name_code(struct hook_thread *thread, PyObject *code);

void stack_enter_builtin(struct hook_thread *thread, const void *frame, __u64 id);
/* After any C call, in which another greenlet may have run. */
void stack_return_from_c(struct hook_thread *thread, const void *frame, bool is_builtin);
/* Cython, built with profile=True, sends events for code that has no frame in the thread's stack.
 */
void stack_enter_compiled(struct hook_thread *thread, PyObject *code, enum trace_event_kind kind);
void stack_leave_compiled(struct hook_thread *thread, PyObject *code);
void stack_enter_collection(struct hook_thread *thread, long generation);
void stack_leave_collection(struct hook_thread *thread);

HOT_PATH void stack_push(struct hook_thread *thread, struct open_call call,
			 enum trace_event_kind kind)
{
	if (!likely(thread->top != thread->last_room) &&
	    !thread_resize_stack(thread, 2 * (thread->top - thread->bottom + 1)))
		return;
	*++thread->top = call;
	emit(thread, kind, call.id);
}

HOT_PATH void stack_pop(struct hook_thread *thread)
{
	thread->top--;
	emit(thread, EVENT_LEAVE, 0);
}

HOT_PATH void stack_leave(struct hook_thread *thread, const void *frame)
{
	if (likely(thread->top->frame == frame && thread->top->kind == OPEN_FRAME))
		stack_pop(thread);
	else
		stack_leave_slowly(thread, frame);
}
