/*
 * The blocks that the program has named. Each belongs to the frame whose `with` opened it, so it
 * leaves and re-enters the stack with a coroutine.
 */
#include "hook/functions.h"
#include "hook/region_table.h"
#include "hook/stack.h"
#include "hook/thread_prepare.h"

/* These are used under the lock. */
static long last_token, last_forgotten_token;
static bool last_one_pauses;

/* Leaves whatever the frame has called, and counts the region as a call. */
static void enter_region(const void *frame, __u64 id)
{
	struct hook_thread *thread = ready_thread();

	if (!thread)
		return;
	stack_match(thread, frame);
	while (thread->top->kind >= OPEN_BUILTIN)
		stack_pop(thread);
	stack_push(thread, (struct open_call){ frame, id, OPEN_REGION }, EVENT_CALL);
}

/* The caller is __enter__(), so the region belongs to the frame above that. */
long region_open(PyObject *name)
{
	const void *method_frame = shown_frame(current_frame());

	if (!method_frame)
		return 0;

	struct region region = {
		.frame = shown_frame(field(method_frame, hook.layout.frame_previous)),
		.id = name_region(name),
	};

	hook_lock();
	region.token = ++last_token;
	hook.open_region_cnt++;
	last_one_pauses |= hook.is_paused;
	hook_unlock();
	session_set_paused(false);
	enter_region(region.frame, region.id);
	hook_lock();
	region_table_add(region);
	hook_unlock();
	thread_send_stack();
	return region.token;
}

void region_close(long token)
{
	hook_lock();
	region_table_remove(token);
	if (token > last_forgotten_token && hook.open_region_cnt)
		hook.open_region_cnt--;

	bool pauses = last_one_pauses && !hook.open_region_cnt;

	last_one_pauses &= !pauses;
	/* Under the lock, or another thread's region could open in between and be paused. */
	if (pauses)
		session_mark_paused(true);
	hook_unlock();
	if (!pauses)
		thread_send_stack();
}

void regions_forget(void)
{
	hook_lock();
	region_table_clear();
	hook.open_region_cnt = 0;
	last_forgotten_token = last_token;
	last_one_pauses = false;
	hook_unlock();
}

void regions_yield_control(void)
{
	hook_lock();
	last_one_pauses = false;
	hook_unlock();
}
