/* Which part of a profile a report or an export looks at. */
#pragma once

#include "profile/profile.h"
#include "util/failure.h"

enum view_clock {
	VIEW_CLOCK_WALL,
	VIEW_CLOCK_CPU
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
	return clock == VIEW_CLOCK_CPU ? "cpu" : "wall";
}

static inline const char *view_clock_label(const struct view *view)
{
	return view->clock == VIEW_CLOCK_CPU ? "CPU" : "wall";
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
