#include "cli/report_over_time.h"

#include "analysis/timeline_cut.h"
#include "cli/commands.h"
#include "cli/input_sources.h"
#include "cli/messages.h"

/* A suppressed firing is in the capture in which it ended, which may be after the range. */
#define LOOK_AHEAD_NS (600 * NS_PER_S)

static bool check_request(const struct operands *paths, const struct input_request *request,
			  struct failure *failure)
{
	if (!paths->count)
		return fail(failure, "name an agent's folder: pitviper report DIR --by time.");
	return !(request->root || request->excludes.count || request->shows_memory ||
		 request->shows_tasks || request->view.clock == VIEW_CLOCK_TASK) ||
	       fail(failure, "--by time and --incidents look at no stacks. Leave out --root, "
			     "--exclude, --memory, --tasks and --clock task.");
}

static bool overlaps(struct period a, struct period b)
{
	return a.from_unix_ns < b.to_unix_ns && b.from_unix_ns < a.to_unix_ns;
}

static bool add_source(struct chronicle *chronicle, struct sources *sources, struct source *source,
		       bool wants_intervals, struct failure *failure)
{
	struct profile *profile;

	if (!sources_read(sources, source, &profile, failure))
		return false;
	if (!profile)
		return true;

	bool has_times = profile->kind != PROFILE_IMPORTED;

	chronicle_add_incidents(chronicle, profile, source->path, source->is_incident);
	if (wants_intervals && !source->is_incident &&
	    overlaps(timeline_cut_period(profile), chronicle->range))
		chronicle_add_interval(chronicle, profile);
	profile_free(profile);
	return has_times || fail(failure,
				 "%s is an import, whose stacks don't say when they ran. Leave out "
				 "--by time and --incidents.",
				 source->path);
}

static bool gather(struct chronicle *chronicle, struct sources *sources, bool wants_intervals,
		   struct failure *failure)
{
	struct period wanted = chronicle->range;

	wanted.to_unix_ns += min_u64(UINT64_MAX - wanted.to_unix_ns, LOOK_AHEAD_NS);
	vec_for_each(source, &sources->all) {
		if (overlaps(source->bounds, wanted) &&
		    !add_source(chronicle, sources, source, wants_intervals, failure))
			return false;
	}

	struct period earlier = { chronicle_earliest_unix_ns(chronicle), wanted.from_unix_ns };

	vec_for_each(source, &sources->all) {
		if (source->is_incident && !overlaps(source->bounds, wanted) &&
		    overlaps(source->bounds, earlier) &&
		    !add_source(chronicle, sources, source, false, failure))
			return false;
	}
	chronicle_finish(chronicle);
	if (sources->unreadable_paths.count + sources->deleted_cnt == sources->all.count)
		return sources_fail_unread(sources, failure);
	if (wants_intervals && !chronicle->intervals.count)
		return fail(failure, "no interval was recorded in that range. Without --from and "
				     "--to, the report shows what there is.");
	return chronicle->has_match ||
	       !(chronicle->conditions->count || chronicle->view->pid || chronicle->view->thread) ||
	       fail(failure, "--where, --pid and --thread leave no process in that range. 'report "
			     "--by process' and '--by service' show what there is.");
}

int report_over_time(const char *command, const struct operands *paths,
		     const struct input_request *request, struct chronicle_report report,
		     bool as_json)
{
	const struct input_choice *choice = &request->choice;
	struct sources sources = { .wants_incidents = true };
	struct period whole = { 0, UINT64_MAX };
	struct chronicle chronicle;
	struct failure failure;

	if (!check_request(paths, request, &failure))
		return say_wrong_usage(command, &failure);

	bool is_read = sources_find(&sources, paths, &failure) &&
		       (!(choice->from.base || choice->to.base) ||
			sources_find_period(&sources, &whole, &failure));

	chronicle_init(&chronicle, &request->view, &request->conditions,
		       moment_resolve_range(choice->from, choice->to, whole));
	is_read = is_read && gather(&chronicle, &sources, report.has_intervals, &failure);
	report.chronicle = &chronicle;
	if (is_read)
		(as_json ? chronicle_write_json : chronicle_write_text)(stdout, &report);
	chronicle_free(&chronicle);
	sources_free(&sources);
	return is_read ? finish_stdout(STATUS_DONE) : say_failure(&failure);
}
