#include "analysis/view.h"

#include "analysis/call_tree.h"
#include "util/alloc.h"

#include <stdio.h>
#include <string.h>

#define LISTED_THREADS_MAX 6

bool view_is_whole(const struct view *view)
{
	return view->clock == VIEW_CLOCK_WALL && !view->states && !view->pid && !view->thread;
}

bool view_has_state(const struct view *view, enum thread_state state)
{
	return (int)state < view_state_cnt(view) &&
	       (view->clock != VIEW_CLOCK_CPU || state_is_on_cpu(state)) &&
	       (view->clock != VIEW_CLOCK_BUSY || state_is_busy(state)) &&
	       (!view->states || view->states >> state & 1);
}

bool view_has_thread(const struct view *view, const struct profile *profile, uint32_t index)
{
	const struct thread *thread = profile_thread(profile, index);
	char *end;

	if (view->pid && profile_process(profile, thread->key.process)->key.pid != view->pid)
		return false;
	return !view->thread || !strcmp(view->thread, profile_string(profile, thread->name)) ||
	       (strtoul(view->thread, &end, 10) == thread->key.tid && !*end);
}

bool view_has_sample(const struct view *view, const struct profile *profile,
		     const struct sample *sample)
{
	return view_has_state(view, sample->key.state) &&
	       view_has_thread(view, profile, sample->key.thread);
}

uint64_t view_sum_ns(const struct view *view, const struct profile *profile)
{
	uint64_t sum_ns = 0;

	table_for_each(const struct sample, sample, &profile->samples) {
		if (view_has_sample(view, profile, sample))
			sum_ns += sample->time_ns;
	}
	return sum_ns;
}

bool view_has_figures(const struct view *view, const struct profile *profile)
{
	table_for_each(const struct sample, sample, &profile->samples) {
		if (!view_has_thread(view, profile, sample->key.thread))
			continue;
		if (sample->time_ns && view_has_state(view, sample->key.state))
			return true;
		if ((sample->call_cnt || sample->resume_cnt) &&
		    !call_tree_is_transparent(profile, sample->key.node, REGIONS_TRANSPARENT))
			return true;
	}
	return false;
}

bool view_has_time(const struct view *view, const struct profile *profile)
{
	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->time_ns && view_has_sample(view, profile, sample))
			return true;
	}
	return false;
}

bool view_has_segments(const struct view *view, const struct profile *profile)
{
	vec_for_each(segment, &profile->timeline) {
		if (segment->node != ROOT_NODE && view_has_state(view, segment->state) &&
		    view_has_thread(view, profile, segment->thread))
			return true;
	}
	return false;
}

bool view_check(const struct view *view, const struct profile *profile, struct failure *failure)
{
	if (!view->pid && !view->thread)
		return true;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (view_has_thread(view, profile, i))
			return true;
	}
	failure_set(failure, "no thread matches %s. The capture has",
		    !view->pid	   ? "--thread"
		    : view->thread ? "--pid and --thread"
				   : "--pid");
	for (uint32_t i = 0; i < profile->threads.count && i < LISTED_THREADS_MAX; i++) {
		const struct thread *thread = profile_thread(profile, i);

		failure_set(failure, "%s%s %.60s (pid %u, tid %u)", failure->text, i ? "," : "",
			    profile_string(profile, thread->name),
			    (uint32_t)profile_process(profile, thread->key.process)->key.pid,
			    thread->key.tid);
	}
	return fail(failure, "%s%s.", failure->text,
		    profile->threads.count > LISTED_THREADS_MAX ? " and more" : "");
}
