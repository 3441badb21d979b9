/* A function's call or resume, as both sources of events report it. */
#pragma once

#include "hook/functions.h"
#include "hook/stack.h"
#include "hook/task_events.h"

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
