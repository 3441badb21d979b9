#include "cli/input.h"

#include "analysis/application.h"
#include "analysis/memory_view.h"
#include "analysis/near_misses.h"
#include "analysis/raw_rows.h"
#include "analysis/scaling.h"
#include "analysis/stack_filter.h"
#include "analysis/task_view.h"
#include "cli/messages.h"
#include "formats/cells.h"

#define UNJUDGED_WARNING_PERCENT 1

bool read_clock(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct input_request *request = spec->out;

	request->has_clock = true;
	for (int clock = 0; clock < VIEW_CLOCK_CNT; clock++) {
		if (!strcmp(text, view_clock_key(clock))) {
			request->view.clock = clock;
			return true;
		}
	}
	return fail(failure, "wall, busy, cpu or task");
}

bool read_memory_measure(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct input_request *request = spec->out;

	request->shows_memory = true;
	for (int measure = 0; measure < MEMORY_MEASURE_CNT; measure++) {
		if (!strcmp(text, memory_measure_names[measure])) {
			request->memory_measure = measure;
			return true;
		}
	}
	return fail(failure, "live, peak or allocated");
}

bool read_state(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct view *view = spec->out;

	failure_set(failure, "one of");
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (!strcmp(text, state_names[state].key)) {
			view->states |= 1U << state;
			return true;
		}
		failure_set(failure, "%s%s %s", failure->text, state ? "," : "",
			    state_names[state].key);
	}
	return false;
}

bool read_moment(const struct option_spec *spec, const char *text, struct failure *failure)
{
	return moment_parse(text, spec->out) ||
	       fail(failure, "an offset from the start (30s) or from the end (-10m), a time of day "
			     "(14:05), or a date and time (2026-01-31 14:05:00 UTC)");
}

bool read_condition(const struct option_spec *spec, const char *text, struct failure *failure)
{
	label_conditions *conditions = spec->out;
	int name_sz = (int)strcspn(text, "=");

	if (!name_sz || !text[name_sz])
		return fail(failure, "a label and its value, such as service=shop");
	vec_push(conditions, (struct label_condition){ alloc_format("%.*s", name_sz, text),
						       text + name_sz + 1 });
	return true;
}

void input_request_free(struct input_request *request)
{
	vec_for_each(condition, &request->conditions)
		free(condition->name);
	free(request->conditions.items);
	free(request->excludes.items);
}

bool read_exclude(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct input_request *request = spec->out;
	struct regex *regex = *text ? regex_new(text, failure) : NULL;
	bool is_valid = regex;

	regex_free(regex);
	vec_push(&request->excludes, text);
	return is_valid ||
	       fail(failure, "a regular expression (%s)", *text ? failure->text : "not empty");
}

static bool view_has_any_state(const struct view *view)
{
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (view_has_state(view, state))
			return true;
	}
	return false;
}

static void explain_no_match(const struct profile *profile, const struct input_request *request,
			     const char *option, const char *pattern, struct failure *failure)
{
	bool is_of_tasks = request->view.clock == VIEW_CLOCK_TASK;
	bool is_filtered =
		is_of_tasks ? request->excludes.count && pattern != request->excludes.items[0]
			    : profile->is_filtered_by_stack;
	struct view whole = { is_of_tasks ? VIEW_CLOCK_TASK : VIEW_CLOCK_WALL };
	struct summary *summary = summary_new(profile, &whole);

	failure_set(failure, "%s '%.200s' matches no frame%s.", option, pattern,
		    is_filtered ? " that the filters before it leave" : "");
	near_misses_append(summary, pattern, failure);
	summary_free(summary);
}

static void warn(const struct input_request *request, const struct failure *warning)
{
	say("warning: %s%s%s", request->label ?: "", request->label ? ": " : "", warning->text);
}

static void warn_of_unjudged(const struct profile *profile, const struct input_request *request,
			     const char *option, uint64_t unjudged_ns)
{
	struct failure warning;
	uint64_t left_ns = view_sum_ns(&request->view, profile);

	if (unjudged_ns <= left_ns / 100 * UNJUDGED_WARNING_PERCENT)
		return;
	failure_set(&warning,
		    "%s of stacks lack frames (%s, %s or %s), so %s could not tell whether they "
		    "match. They count as no match.",
		    cell_spell_amount(profile, unjudged_ns).text, FRAME_NAME_TRUNCATED,
		    FRAME_NAME_UNKNOWN, FRAME_NAME_TREE_FULL, option);
	warn(request, &warning);
}

/* With nothing to exclude, the answer is still the one that was asked for. */
static bool exclude(struct profile *profile, const struct input_request *request,
		    const char *pattern, struct failure *failure)
{
	struct regex *regex = regex_new(pattern, failure);
	uint64_t unjudged_ns;
	bool found = stack_filter_exclude(profile, &request->view, regex, &unjudged_ns);
	bool was_searched = regex_check_searches(regex, failure);

	if (was_searched && !found) {
		explain_no_match(profile, request, "--exclude", pattern, failure);
		warn(request, failure);
	}
	if (was_searched)
		warn_of_unjudged(profile, request, "--exclude", unjudged_ns);
	regex_free(regex);
	return was_searched;
}

static bool cut_at_root(struct profile *profile, const struct input_request *request,
			struct failure *failure)
{
	const char *text = request->root;
	uint64_t unjudged_ns;
	bool found = stack_filter_root(profile, &request->view, text, &unjudged_ns);

	warn_of_unjudged(profile, request, "--root", unjudged_ns);
	if (found)
		return true;
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (state_names[state].frame && !strcmp(state_names[state].frame, text))
			return fail(failure, "nothing is under %s. Use --state %s.", text,
				    state_names[state].key);
	}
	explain_no_match(profile, request, "--root", text, failure);
	return false;
}

static bool filter_stacks(struct profile *profile, const struct input_request *request,
			  struct failure *failure)
{
	bool had_samples = profile->samples.count;

	vec_for_each(pattern, &request->excludes) {
		if (!exclude(profile, request, *pattern, failure))
			return false;
	}
	if (had_samples && !profile->samples.count)
		return fail(failure, "--exclude drops every stack. Make its pattern narrower.");
	return !request->root || cut_at_root(profile, request, failure);
}

/* An import with one clock has that one as its default. */
static bool choose_clock(const struct profile *profile, struct input_request *request,
			 struct failure *failure)
{
	struct view *view = &request->view;

	if (profile_has_only_task_time(profile)) {
		if (request->has_clock && view->clock != VIEW_CLOCK_TASK)
			return fail(failure,
				    "these stacks have only task time. Leave out --clock.");
		view->clock = VIEW_CLOCK_TASK;
	}
	if (view->states >> STATE_AWAITING & 1 && view->clock != VIEW_CLOCK_TASK)
		return fail(failure, "only tasks are in the state awaiting. Add --clock task.");
	if (profile->clocks == CLOCKS_CPU_ONLY) {
		if (request->has_clock && view->clock != VIEW_CLOCK_CPU)
			return fail(failure, "these stacks have only CPU time. Leave out --clock.");
		view->clock = VIEW_CLOCK_CPU;
	}
	if (!request->has_clock || view->clock != VIEW_CLOCK_CPU)
		return true;
	if (profile->clocks == CLOCKS_UNSTATED) {
		failure_set(failure, "these stacks don't say whether a thread was on a CPU, so "
				     "--clock cpu leaves out only the waits in a selector.");
		warn(request, failure);
	}
	return profile->clocks != CLOCKS_WALL_ONLY ||
	       fail(failure, "these stacks have only wall time. To leave out the waits in a "
			     "selector, give --state cpu --state gc in place of --clock.");
}

static bool check_has_tasks(const struct profile *profile, const struct input_request *request,
			    struct failure *failure)
{
	const char *option = request->shows_tasks ? "--tasks" : "--clock task";

	if (profile->has_tasks || (!request->shows_tasks && request->view.clock != VIEW_CLOCK_TASK))
		return true;
	if (profile->kind == PROFILE_IMPORTED)
		return fail(failure,
			    "%s needs to know when tasks were suspended, and these stacks have no "
			    "<awaiting> frame. Without it, any <task> frames show as they are. To "
			    "get more, use 'pitviper record --tasks'.",
			    option);
	return fail(failure,
		    "%s needs asyncio's tasks, and this capture was made without them. Make one "
		    "with 'pitviper %s --tasks'.",
		    option, profile_command_name(profile));
}

static void show_tasks(struct profile *profile, const struct input_request *request)
{
	struct failure warning;

	if (request->view.clock == VIEW_CLOCK_TASK)
		task_view_apply_task_clock(profile);
	if (!profile->is_by_task || task_view_finds_tasks(profile))
		return;
	failure_set(&warning, "this capture was made with --tasks, but no asyncio task was found.");
	warn(request, &warning);
}

static bool show_memory(struct profile *profile, const struct input_request *request,
			struct failure *failure)
{
	if (request->has_clock || request->view.states || request->shows_tasks)
		return fail(failure, "bytes have no clock, state or task. Give --memory without "
				     "--clock, --state and --tasks.");
	if (request->keeps_raw)
		return fail(failure, "-f capture can't take --memory: a capture has time and bytes "
				     "together. Give it when you read the new capture.");
	if (profile->coverage.is_cut)
		return fail(failure, "--memory can't be cut to a range: a timeline has no "
				     "allocations. Leave out --from and --to.");
	if (!profile->has_allocations)
		return fail(failure,
			    "--memory needs sampled allocations, and this capture has "
			    "none. Make one with 'pitviper %s --memory'.",
			    profile_is_from_agent(profile) ? "agent" : "record");
	memory_view_apply(profile, request->memory_measure);
	return true;
}

static bool check_packages(const struct profile *profile, const char *packages,
			   struct failure *failure)
{
	if (!packages)
		return true;

	uint8_t *owners = application_find_owners(profile, packages);
	bool has_own_functions = memchr(owners, OWNER_APPLICATION, profile->functions.count);

	free(owners);
	return has_own_functions ||
	       fail(failure,
		    "--app %.200s matches no frame. Give the name of a top-level package or "
		    "module, as you would import it.",
		    packages);
}

static bool apply_view(struct profile *profile, struct input_request *request,
		       struct failure *failure)
{
	if (profile->coverage.is_cut && request->view.clock == VIEW_CLOCK_TASK)
		return fail(failure, "--clock task can't be cut to a range: a timeline doesn't say "
				     "when tasks awaited. Leave out --from and --to.");
	if (request->shows_memory && !show_memory(profile, request, failure))
		return false;
	if (request->grouping && !labels_check_name(profile, request->grouping, failure))
		return fail(failure, "%s --by also takes process and thread.", failure->text);
	if (!labels_filter(profile, &request->conditions, failure) ||
	    !check_has_tasks(profile, request, failure) ||
	    !choose_clock(profile, request, failure) ||
	    !view_check(&request->view, profile, failure))
		return false;
	if (request->keeps_raw && labels_choose_endpoints(profile, &request->conditions))
		return fail(failure,
			    "-f capture can't take --where endpoint: a capture has all of a "
			    "thread's time. Give it when you read the new capture.");
	if (request->keeps_raw_rows)
		raw_rows_keep(profile, &request->view, request->shows_tasks);
	/* It drops no account's rows, and threads' rows must be rounded as the stacks are. */
	if (request->shows_tasks && request->view.clock != VIEW_CLOCK_TASK)
		task_view_apply(profile);
	if (!request->keeps_raw && !request->shows_memory)
		scaling_apply(profile, &request->view);
	show_tasks(profile, request);
	return labels_filter_endpoints(profile, &request->conditions, failure) &&
	       filter_stacks(profile, request, failure) &&
	       check_packages(profile, request->packages, failure);
}

int input_load(const char *command, const struct operands *paths, struct input_request *request,
	       struct profile **out)
{
	const struct view *view = &request->view;
	struct failure failure;

	if (!paths->count) {
		failure_set(&failure, "name a capture: pitviper %s FILE.", command);
		return say_wrong_usage(command, &failure);
	}
	if (view->clock != VIEW_CLOCK_WALL && !view_has_any_state(view)) {
		failure_set(&failure, "%s. Leave out --clock.",
			    view->clock == VIEW_CLOCK_CPU
				    ? "the CPU clock has only the states cpu and gc"
				    : "the busy clock lacks the states idle, parked and awaiting");
		return say_wrong_usage(command, &failure);
	}
	*out = input_files_read(paths, &request->choice, &failure);
	if (*out && apply_view(*out, request, &failure))
		return OPTIONS_READ;
	if (*out && request->label)
		failure_set(&failure, "%s: %s", request->label, failure.text);
	profile_free(*out);
	*out = NULL;
	return say_failure(&failure);
}

void input_prepare_for_adding(const struct input_request *request, struct profile *profile)
{
	if (request->view.clock != VIEW_CLOCK_TASK)
		return;
	if (request->shows_tasks)
		profile_add_remark(
			profile, &profile->notes,
			"In a flame graph, a frame's width includes the tasks under it. "
			"Tasks overlap, so it can be more than the frame's elapsed time.");
	else
		task_view_detach(profile);
}
