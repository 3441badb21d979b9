/* --tasks and --clock task: put a profile's task_samples in the place of its samples. */
#pragma once

#include "profile/profile.h"

/* For the wall and CPU clocks. It leaves a profile without task_samples as it is. */
void task_view_apply(struct profile *profile);
/* Keeps only the tasks' own time, running or suspended. The timeline goes, as it has no awaits. */
void task_view_apply_task_clock(struct profile *profile);
/* Makes each task the root of its stacks, for formats that can only add up. */
void task_view_detach(struct profile *profile);
bool task_view_finds_tasks(const struct profile *profile);

/* Whose time that of a node is. */
struct task_owner {
	uint32_t task_node; /* the innermost <task>, or the root */
	bool is_in_executor;
};

/* Returns one for each node, for the caller to free. */
struct task_owner *task_view_find_owners(const struct profile *profile);

static inline bool task_owner_has_on_clock(struct task_owner owner, enum thread_state state)
{
	return state == STATE_AWAITING || (owner.task_node != ROOT_NODE && !owner.is_in_executor);
}
