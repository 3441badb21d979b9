#include "cli/commands.h"

#include "cli/input.h"
#include "cli/input_coverage.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/page.h"
#include "formats/diff_report.h"
#include "util/text.h"

#include <string.h>

#define NO_LIMIT (-1.0)

struct request {
	struct input_request input;
	uint32_t row_limit;
	double limit_points;
	enum divisor divisor;
	const char *page_path;
	struct output_origin origin; /* of the page */
	bool as_json;
};

static bool read_points(const struct option_spec *spec, const char *text, struct failure *failure)
{
	char *end;

	*(double *)spec->out = strtod(text, &end);
	return (end != text && !*end && !text[strspn(text, "0123456789.")]) ||
	       fail(failure, "a number of percentage points, such as 5 or 2.5");
}

static bool read_divisor(const struct option_spec *spec, const char *text, struct failure *failure)
{
	*(enum divisor *)spec->out = strcmp(text, "run") ? DIVISOR_DURATION : DIVISOR_NONE;
	return !strcmp(text, "run") || !strcmp(text, "second") || fail(failure, "run or second");
}

static bool check_request(struct request *request, const struct operands *paths,
			  struct failure *failure)
{
	if (paths->count != SIDE_CNT)
		return fail(failure, "name two captures: the one from before, and the one after.");
	if (!strcmp(paths->words[SIDE_BEFORE], "-") && !strcmp(paths->words[SIDE_AFTER], "-"))
		return fail(failure, "only one capture can come from standard input.");
	if (!output_prepare_stdout(paths, failure))
		return false;
	if (!request->page_path)
		return true;
	if (request->as_json && !strcmp(request->page_path, "-"))
		return fail(failure, "--json and -o - both need standard output. Give -o a file.");
	request->origin = output_origin_of(paths);
	return output_origin_check_spared(&request->origin, request->page_path, failure);
}

static const char *feed_of(const struct profile *profile)
{
	return profile_string(profile, profile->tracing.feed);
}

static bool check_comparable(struct profile *profiles[SIDE_CNT], const struct operands *paths,
			     enum divisor divisor, struct failure *failure)
{
	for (int side = 0; side < SIDE_CNT; side++) {
		if (!profiles[side]->duration_ns && profiles[side]->kind != PROFILE_IMPORTED)
			return fail(failure, "%s has no duration. Record for longer.",
				    paths->words[side]);
		if (!profiles[side]->duration_ns && divisor == DIVISOR_DURATION)
			return fail(failure,
				    "%s doesn't say how long it ran, so it has no figures for each "
				    "second. Leave out --per.",
				    paths->words[side]);
	}
	if (!input_check_alike(input_nature_of(profiles[SIDE_BEFORE], paths->words[SIDE_BEFORE]),
			       input_nature_of(profiles[SIDE_AFTER], paths->words[SIDE_AFTER]),
			       "compare", failure))
		return false;
	if (profiles[SIDE_BEFORE]->frame_sources != profiles[SIDE_AFTER]->frame_sources)
		return fail(failure,
			    "can't compare captures that differ in --native or --kernel: the same "
			    "time would be another function's own. Make both with the same flags.");
	return !strcmp(feed_of(profiles[SIDE_BEFORE]), feed_of(profiles[SIDE_AFTER])) ||
	       fail(failure,
		    "can't compare traces by different feeds (%.20s and %.20s): each changes the "
		    "times in its own way. Make both with the same --via.",
		    feed_of(profiles[SIDE_BEFORE]), feed_of(profiles[SIDE_AFTER]));
}

static bool write_page(const struct request *request, const struct diff_report *report,
		       struct failure *failure)
{
	struct output_rules rules = { REPLACE_EXPORT, &request->origin };
	struct html_request page = page_request_of(&request->input);
	struct output output;

	if (!output_open(&output, request->page_path, rules, failure))
		return false;
	html_write_diff(output.file, report, &page);
	return output_commit(&output, failure);
}

static int judge(const struct diff *diff, double limit_points)
{
	struct growth real = diff_find_growth(diff, false, limit_points);
	struct growth noise = diff_find_growth(diff, true, limit_points);

	if (real.change && real.change->points > limit_points) {
		say("%s (%s) grew by %.1f points, and --fail-above allows %g.", real.owner,
		    real.figure, real.change->points, limit_points);
		if (diff_lacks_margins(diff, SIDE_BEFORE) || diff_lacks_margins(diff, SIDE_AFTER))
			say("that may be noise: these stacks have no sample counts. Compare the "
			    "captures themselves.");
		if (diff->view->clock == VIEW_CLOCK_WALL && !diff->view->states &&
		    diff->profiles[SIDE_BEFORE]->clocks == CLOCKS_BOTH)
			say("on the wall clock, longer waits count too. --clock cpu leaves them "
			    "out.");
		if (diff->divisor == DIVISOR_DURATION)
			say("that is for each second, and so takes the load to be the same. If "
			    "both captures have the same amount of work, add --per run.");
		return STATUS_ABOVE_LIMIT;
	}
	if (noise.change && noise.change->points > limit_points)
		say("warning: %s (%s) grew by %.1f points, but sampling noise can reach %.1f. To "
		    "tell, %s.",
		    noise.owner, noise.figure, noise.change->points, noise.change->noise_points,
		    profile_is_from_agent(diff->profiles[SIDE_AFTER])
			    ? "compare longer ranges"
			    : "record for longer or at a higher -F");
	return STATUS_DONE;
}

static int write_outputs(const struct request *request, const struct diff_report *report)
{
	const uint64_t *base_ns = report->diff->base_ns;
	struct failure failure;

	if (!base_ns[SIDE_BEFORE] && !base_ns[SIDE_AFTER]) {
		failure_set(&failure, "there is nothing to compare: neither capture has time in "
				      "this view. 'pitviper report' shows what there is.");
		return say_failure(&failure);
	}
	if (request->page_path && !write_page(request, report, &failure))
		return say_failure(&failure);
	if (!request->page_path || strcmp(request->page_path, "-") != 0)
		(request->as_json ? diff_write_json : diff_write_text)(stdout, report);

	int status = finish_stdout(STATUS_DONE);

	if (status != STATUS_DONE || request->limit_points < 0)
		return status;
	return judge(report->diff, request->limit_points);
}

static const char *source_of(const struct profile *profile)
{
	return profile_string(profile, profile->source);
}

static int compare(const struct request *request, struct profile *profiles[SIDE_CNT],
		   const struct operands *paths)
{
	struct failure failure;

	if (!check_comparable(profiles, paths, request->divisor, &failure))
		return say_failure(&failure);
	if (strcmp(source_of(profiles[SIDE_BEFORE]), source_of(profiles[SIDE_AFTER])) != 0)
		say("warning: these are from different profilers, which spell functions and sample "
		    "waits each in its own way. Changes may be only that.");
	for (int side = 0; side < SIDE_CNT; side++)
		input_prepare_for_adding(&request->input, profiles[side]);

	struct diff *diff = diff_new(profiles, &request->input.view, request->divisor);
	struct diff_report report = { diff, .row_limit = choose_row_limit(request->row_limit,
									  request->as_json) };

	for (int side = 0; side < SIDE_CNT; side++)
		report.paths[side] =
			text_from_bytes(paths->words[side], strlen(paths->words[side]));

	int status = write_outputs(request, &report);

	for (int side = 0; side < SIDE_CNT; side++)
		free(report.paths[side]);
	diff_free(diff);
	return status;
}

static int load_and_compare(const char *command, struct request *request,
			    const struct operands *paths)
{
	struct profile *profiles[SIDE_CNT] = { 0 };
	struct failure failure;
	int status = OPTIONS_READ;

	if (!check_request(request, paths, &failure))
		return say_wrong_usage(command, &failure);
	for (int side = 0; side < SIDE_CNT && status == OPTIONS_READ; side++) {
		request->input.label = paths->words[side];
		status = input_load(command, &(struct operands){ &paths->words[side], 1 },
				    &request->input, &profiles[side]);
		if (status == OPTIONS_READ)
			input_coverage_say(profiles[side], paths->words[side]);
	}
	if (status == OPTIONS_READ)
		status = compare(request, profiles, paths);
	for (int side = 0; side < SIDE_CNT; side++)
		profile_free(profiles[side]);
	return status;
}

int command_diff(int argc, char **argv)
{
	struct request request = { .row_limit = ROWS_NOT_GIVEN, .limit_points = NO_LIMIT };
	const struct option_spec options[] = {
		VIEW_OPTIONS(&request.input),
		{ 0, "fail-above", "POINTS", "exit with 3 if a function or state grew by more",
		  read_points, &request.limit_points },
		{ 0, "per", "run|second",
		  "compare whole runs, or each second of them; the default is run\nfor two "
		  "commands that ran to their end",
		  read_divisor, &request.divisor },
		TOP_OPTION(&request.row_limit),
		{ 0, "json", NULL, "print JSON, with times in nanoseconds", read_flag,
		  &request.as_json },
		{ 'o', "output", "FILE.html", "also write the viewer's page of the changes",
		  read_text, &request.page_path },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper diff BEFORE AFTER [OPTIONS]\n\n"
			 "Shows what grew and shrank between two captures.\n",
		.examples = "  pitviper diff old.pvp new.pvp --clock cpu -o diff.html\n"
			    "  pitviper diff old.pvp new.pvp --clock cpu --fail-above 5\n",
		.options = options,
	};
	struct operands paths;
	int status = options_read(&command, argc, argv, &paths);

	if (status == OPTIONS_READ)
		status = load_and_compare(argv[0], &request, &paths);
	input_request_free(&request.input);
	output_origin_free(&request.origin);
	return status;
}
