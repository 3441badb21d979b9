/* Which part of a profile a report or an export looks at. */
#pragma once

#include "profile/profile.h"
#include "util/failure.h"

enum view_clock {
	VIEW_CLOCK_WALL,
	VIEW_CLOCK_CPU,
	VIEW_CLOCK_TASK, /* for a profile that task_view_apply_task_clock() has prepared */
	VIEW_CLOCK_BUSY,
	VIEW_CLOCK_CNT,
};

struct view {
	enum view_clock clock;
	uint32_t states;    /* a bit for each; 0 for all */
	uint32_t pid;	    /* 0 for all */
	const char *thread; /* a thread's id or name; NULL for all */
};

/* In JSON and on the command line. */
static inline const char *view_clock_key(enum view_clock clock)
{
	static const char *const keys[VIEW_CLOCK_CNT] = { "wall", "cpu", "task", "busy" };

	return keys[clock];
}

static inline const char *view_clock_label(const struct view *view)
{
	return view->clock == VIEW_CLOCK_CPU ? "CPU" : view_clock_key(view->clock);
}

/* Of the states that an output lists: awaiting exists only on the task clock. */
static inline int view_state_cnt(const struct view *view)
{
	return view->clock == VIEW_CLOCK_TASK ? SAMPLE_STATE_CNT : STATE_CNT;
}

/* Whether a node's time stays out of the totals of the nodes above it. */
static inline bool view_begins_stack(const struct view *view, const struct profile *profile,
				     uint32_t node)
{
	return view->clock == VIEW_CLOCK_TASK && profile_node_is_task(profile, node);
}

/* The time of the tasks that a call started is in no one state. */
static inline uint64_t view_spawned_ns(const struct view *view, const struct sample *sample)
{
	return view->clock == VIEW_CLOCK_TASK && !view->states ? sample->spawned_ns : 0;
}

bool view_is_whole(const struct view *view);
bool view_has_state(const struct view *view, enum thread_state state);
bool view_has_thread(const struct view *view, const struct profile *profile, uint32_t thread);
bool view_has_sample(const struct view *view, const struct profile *profile,
		     const struct sample *sample);
uint64_t view_sum_ns(const struct view *view, const struct profile *profile);
/* Whether it has any time or, in a trace, any call. */
bool view_has_figures(const struct view *view, const struct profile *profile);
bool view_has_time(const struct view *view, const struct profile *profile);
bool view_has_segments(const struct view *view, const struct profile *profile);
/* Fails, and says what there is, if the view names a thread or process that the profile lacks. */
bool view_check(const struct view *view, const struct profile *profile, struct failure *failure);
