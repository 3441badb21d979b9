/* --tasks: the tasks' steps, and the work that tasks have sent, that each thread is inside. */
#pragma once

#include "hook/asyncio.h"
#include "hook/thread.h"

struct step_entry {
	const void *frame;
	__u64 id;
	enum trace_event_kind kind; /* EVENT_CARRY for a step that was open already */
};

/* These three are called under the lock. The first returns false while there is no memory. */
bool tasks_begin(bool may_have_older_tasks);
/* The task area has gone, with its session or at a fork. */
void tasks_drop(void);
/* As a pause begins or ends. What tasks do meanwhile goes unseen, so they are found anew. */
void tasks_forget(void);

/* These two return the place to enter, or NO_PLACE. */
__u32 tasks_enter_step(struct hook_thread *thread, const struct task_facts *facts,
		       const struct step_entry *entry);
__u32 tasks_enter_work(struct hook_thread *thread, const void *frame);
/* Ends the innermost of either. */
void tasks_end_step(struct hook_thread *thread, const void *frame, bool is_suspended);
void tasks_end_abandoned(struct hook_thread *thread, const void *frame);

/* Before the stack is made that of these frames. Returns the place that they are under, if any. */
__u32 tasks_prepare_match(struct hook_thread *thread, const void *const *frames, size_t frame_cnt);
/* The place to enter before a frame by which an open step was entered; otherwise 0. */
__u32 tasks_place_before(struct hook_thread *thread, const void *frame);

static inline struct open_call call_for_place(const void *frame, __u32 place)
{
	return (struct open_call){ frame, TASK_PLACE_BIT | place, OPEN_PLACE, place };
}
