/*
 * Turns the interpreter's events into those of BPF, keeping the two stacks the same.
 *
 * Each event is checked against the real frames with one comparison. Where that fails, as in
 * mid-call or after a greenlet switch, the stack is read afresh.
 */
#pragma once

#include "hook/functions.h"
#include "hook/tasks.h"

HOT_PATH const void *current_frame(void)
{
	const void *frame = field(PyThreadState_Get(), hook.layout.thread_frame);

	return hook.layout.cframe_frame == PY_ABSENT ? frame
						     : field(frame, hook.layout.cframe_frame);
}

HOT_PATH PyObject *code_of_frame(const void *frame)
{
	return (PyObject *)((__u64)field(frame, hook.layout.frame_code) &
			    ~(__u64)hook.layout.code_tag_mask);
}

HOT_PATH bool is_resumable(const PyObject *code)
{
	return int_field(code, hook.layout.code_flags) & PY_RESUMABLE_CODE_FLAGS;
}

/* The frame itself if Python shows it, or else the nearest caller that it shows, or NULL. */
const void *shown_frame(const void *frame);
/* Whether a generator is past its first step. */
bool frame_has_run(const void *frame);

/* Makes the open calls those of a frame and its callers. */
void stack_match(struct hook_thread *thread, const void *frame);
/* The same for this thread as it stands, if events are wanted. */
void stack_send_own(void);
/* Leaves whatever the frame has called, and counts the region as a call. */
void stack_enter_region(const void *frame, __u64 id);
void stack_reach_caller(struct hook_thread *thread, const void *frame, const PyObject *code);
void stack_leave_slowly(struct hook_thread *thread, const void *frame);
void stack_reenter_regions(struct hook_thread *thread, const void *frame);
__u64 stack_name_code(struct hook_thread *thread, PyObject *code);

void stack_enter_builtin(struct hook_thread *thread, const void *frame, __u64 id);
/* After any C call, in which another greenlet may have run. */
void stack_return_from_c(struct hook_thread *thread, const void *frame, bool is_builtin);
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

HOT_PATH void stack_enter(struct hook_thread *thread, const void *frame, PyObject *code,
			  enum trace_event_kind kind)
{
	if (field(frame, hook.layout.frame_previous) != thread->top->frame)
		stack_reach_caller(thread, frame, code);

	__u64 id = known_code_id(code);

	if (!likely(id))
		id = stack_name_code(thread, code);
	if (!likely(!hook.settings.follows_tasks) &&
	    !tasks_before_call(thread, frame, code, id, kind))
		return;
	stack_push(thread, (struct open_call){ frame, id, OPEN_FRAME }, kind);
	if (kind == EVENT_RESUME && hook.open_region_cnt)
		stack_reenter_regions(thread, frame);
}

HOT_PATH void stack_leave(struct hook_thread *thread, const void *frame)
{
	if (likely(thread->top->frame == frame && thread->top->kind == OPEN_FRAME))
		stack_pop(thread);
	else
		stack_leave_slowly(thread, frame);
}
