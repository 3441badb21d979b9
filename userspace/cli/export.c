#include "cli/commands.h"

#include "analysis/fold.h"
#include "analysis/reshape.h"
#include "analysis/stack_sizes.h"
#include "cli/export_capture.h"
#include "cli/input.h"
#include "cli/input_coverage.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/page.h"
#include "formats/callgrind.h"
#include "formats/chrome.h"
#include "formats/collapsed.h"
#include "formats/otlp.h"
#include "formats/pprof.h"
#include "formats/pstats.h"
#include "formats/speedscope.h"

#include <unistd.h>

#define FORMAT_LIST "collapsed, pprof, otlp, speedscope, pstats, callgrind, chrome, html or capture"
/* Past so many frames, stacks may average twice the most Python frames that a recording keeps. */
#define FREE_FRAMES_MILLIONS 50
#define AVERAGE_MAX_FRAMES 2048
/* Perfetto drops a slice at its 512th level, whose end then closes an outer one. A wait takes one.
 */
#define CHROME_MAX_FRAMES 510

enum format {
	FORMAT_COLLAPSED,
	FORMAT_PPROF,
	FORMAT_OTLP,
	FORMAT_SPEEDSCOPE,
	FORMAT_PSTATS,
	FORMAT_CALLGRIND,
	FORMAT_CHROME,
	FORMAT_HTML,
	FORMAT_CAPTURE,
	FORMAT_NOT_GIVEN,
};

static const char *const format_names[] = {
	[FORMAT_COLLAPSED] = "collapsed", [FORMAT_PPROF] = "pprof",
	[FORMAT_OTLP] = "otlp",		  [FORMAT_SPEEDSCOPE] = "speedscope",
	[FORMAT_PSTATS] = "pstats",	  [FORMAT_CALLGRIND] = "callgrind",
	[FORMAT_CHROME] = "chrome",	  [FORMAT_HTML] = "html",
	[FORMAT_CAPTURE] = "capture",
};

struct request {
	enum format format;
	const char *output_path;
	bool whole_paths;
	bool folds;
	bool wants_source;
	struct input_request input;
	struct output_origin origin;
};

static bool read_format(const struct option_spec *spec, const char *text, struct failure *failure)
{
	for (size_t format = 0; format < ARRAY_LEN(format_names); format++) {
		if (!strcmp(text, format_names[format])) {
			*(enum format *)spec->out = format;
			return true;
		}
	}
	return fail(failure, FORMAT_LIST);
}

/* These have a list of stacks, each with its values. */
static bool is_like_pprof(enum format format)
{
	return format == FORMAT_PPROF || format == FORMAT_OTLP;
}

static bool has_content(enum format format, const struct view *view, const struct profile *profile)
{
	if (format != FORMAT_CHROME && format != FORMAT_SPEEDSCOPE)
		return view_has_figures(view, profile);
	return profile->timeline.count ? view_has_segments(view, profile)
				       : view_has_time(view, profile);
}

/* No collapsed stacks are an empty file, but the readers of the other formats fail on nothing. */
static bool check_has_content(const struct request *request, const struct profile *profile,
			      struct failure *failure)
{
	if (request->format == FORMAT_COLLAPSED)
		return true;
	if (request->format == FORMAT_CHROME && request->input.view.clock == VIEW_CLOCK_TASK)
		return fail(failure, "-f chrome shows threads' timelines, and a suspended task is "
				     "on none. Give --tasks without --clock task.");
	if (request->format == FORMAT_CHROME && !profile->timeline.count &&
	    profile_is_from_agent(profile))
		return fail(failure, "-f chrome needs a timeline, and the agent's intervals have "
				     "none. Export an incident, or what 'pitviper capture' saves.");
	if (request->format == FORMAT_CHROME && !profile->timeline.count)
		return fail(failure,
			    "-f chrome needs a timeline, and this capture has none. Make "
			    "one with 'pitviper record --timeline', or with 'pitviper trace "
			    "--timeline' by any feed but CPython 3.11's probes.");
	if (has_content(request->format, &request->input.view, profile))
		return true;
	if (!view_is_whole(&request->input.view) || profile->is_filtered_by_stack)
		return fail(failure, "there is nothing to export: the filters leave no time. "
				     "'pitviper report' shows what there is.");
	return fail(failure, "there is nothing to export: the capture has no time and no calls. %s",
		    profile_is_from_agent(profile) ? "Choose a range in which Python ran."
						   : "Record for longer.");
}

static bool check_fold(const struct request *request, const struct profile *profile,
		       struct failure *failure)
{
	bool has_counts = request->format == FORMAT_PSTATS || request->format == FORMAT_CALLGRIND ||
			  is_like_pprof(request->format);

	return !request->folds || !has_counts || profile->kind != PROFILE_TRACED ||
	       fail(failure,
		    "--fold would leave out some of a function's calls, and this format has "
		    "their counts. Export the trace without it, or with -f speedscope.");
}

static bool check_unit(const struct request *request, const struct profile *profile,
		       struct failure *failure)
{
	if (profile->counts_bytes &&
	    (request->format == FORMAT_PSTATS || request->format == FORMAT_CHROME))
		return fail(failure,
			    "-f %s holds only times. With --memory, use collapsed, pprof, "
			    "speedscope or callgrind.",
			    format_names[request->format]);
	return request->format != FORMAT_PSTATS || !profile->counts_samples ||
	       fail(failure, "pstats holds seconds, and these stacks have counts of samples. Give "
			     "their samples per second with --rate.");
}

static bool check_cut(const struct request *request, const struct profile *profile,
		      struct failure *failure)
{
	bool needs_counts = request->format == FORMAT_PSTATS ||
			    request->format == FORMAT_CALLGRIND ||
			    request->format == FORMAT_CAPTURE;

	return !needs_counts || !profile->coverage.is_cut ||
	       fail(failure,
		    "-f %s needs a trace's call counts, and a range of its timeline has none. "
		    "Leave out --from and --to, or use -f html, speedscope or chrome.",
		    format_names[request->format]);
}

/* A chain of N nodes is small in a capture, and N * N / 2 frames in these formats. */
static bool check_size(const struct request *request, const struct profile *profile,
		       struct failure *failure)
{
	bool shows_order = request->format == FORMAT_SPEEDSCOPE || request->format == FORMAT_CHROME;

	if (!shows_order && request->format != FORMAT_COLLAPSED && !is_like_pprof(request->format))
		return true;

	struct stack_sizes sizes = stack_sizes_of(profile, shows_order && profile->timeline.count);

	return sizes.frame_cnt <= FREE_FRAMES_MILLIONS * 1000000UL ||
	       sizes.frame_cnt <= AVERAGE_MAX_FRAMES * sizes.stack_cnt ||
	       fail(failure,
		    "-f %s spells out each stack, and these have more than the limit of %d million "
		    "frames at over %d a stack. Shorten them with --root, or use -f html.",
		    format_names[request->format], FREE_FRAMES_MILLIONS, AVERAGE_MAX_FRAMES);
}

static void write_page(FILE *out, const struct request *request, const struct profile *profile)
{
	const struct input_request *input = &request->input;
	struct html_request page = page_request_of(input);

	page.is_folded = request->folds;
	if (request->wants_source)
		page.sources = source_files_read(profile, &input->view, input->packages);
	if (request->wants_source && !page.sources.count)
		say("warning: no file of your own code has time here, so the page has no source. "
		    "If that code is an installed package, add --app NAME.");
	vec_for_each(source, &page.sources) {
		if (source->problem)
			say("warning: the page lacks the source of %s: %s.",
			    profile_string(profile, source->file), source->problem);
	}
	html_write(out, profile, &input->view, &page);
	source_files_free(&page.sources);
}

static void write_format(FILE *out, const struct request *request, const struct profile *profile)
{
	if (request->format == FORMAT_COLLAPSED)
		collapsed_write(out, profile, &request->input.view, request->whole_paths);
	else if (request->format == FORMAT_PPROF)
		pprof_write(out, profile, &request->input.view);
	else if (request->format == FORMAT_OTLP)
		otlp_write(out, profile, &request->input.view);
	else if (request->format == FORMAT_SPEEDSCOPE)
		speedscope_write(out, profile, &request->input.view);
	else if (request->format == FORMAT_PSTATS)
		pstats_write(out, profile, &request->input.view);
	else if (request->format == FORMAT_CALLGRIND)
		callgrind_write(out, profile, &request->input.view);
	else if (request->format == FORMAT_HTML)
		write_page(out, request, profile);
	else
		chrome_write(out, profile, &request->input.view, request->whole_paths);
}

static int export(const char *command, const struct request *request, struct profile *profile)
{
	bool is_capture = request->format == FORMAT_CAPTURE;
	bool is_binary = request->format == FORMAT_PSTATS || is_like_pprof(request->format);
	struct output_rules rules = { is_capture ? REPLACE_CAPTURE : REPLACE_EXPORT,
				      &request->origin };
	struct failure failure;
	struct output output;

	if (!check_fold(request, profile, &failure) || !check_unit(request, profile, &failure) ||
	    !check_cut(request, profile, &failure) || !check_size(request, profile, &failure) ||
	    !check_has_content(request, profile, &failure) ||
	    !output_open(&output, request->output_path, rules, &failure))
		return say_failure(&failure);
	if ((is_binary || is_capture) && isatty(fileno(output.file))) {
		output_discard(&output);
		failure_set(&failure,
			    "a %s file is binary. Redirect standard output, or give -o FILE.",
			    format_names[request->format]);
		return say_wrong_usage(command, &failure);
	}
	/* A call that moves on to its next line is still one slice. */
	if (request->format == FORMAT_CHROME && profile->kind == PROFILE_SAMPLED)
		reshape_by_function(profile);
	if (request->format == FORMAT_CHROME && fold_below_depth(profile, CHROME_MAX_FRAMES))
		say("frames more than %d deep count as their caller's, since Perfetto can't nest "
		    "them. -f html has them all.",
		    CHROME_MAX_FRAMES);
	/* The formats have no place for it. */
	if (is_binary && profile_is_estimated(profile, "calls"))
		say("the call counts are not exact. 'pitviper report' says why.");
	if (!is_capture) {
		write_format(output.file, request, profile);
	} else if (!export_capture_write(output.file, profile, &request->input, &failure)) {
		output_discard(&output);
		return say_failure(&failure);
	}
	return output_commit(&output, &failure) ? STATUS_DONE : say_failure(&failure);
}

static int load_and_export(const char *command, struct request *request,
			   const struct operands *paths)
{
	struct profile *profile;
	struct failure failure;

	if (request->format == FORMAT_NOT_GIVEN) {
		failure_set(&failure, "name a format: -f " FORMAT_LIST ".");
		return say_wrong_usage(command, &failure);
	}
	if (request->wants_source && request->format != FORMAT_HTML) {
		failure_set(&failure, "only a page can show source. Give --source with -f html.");
		return say_wrong_usage(command, &failure);
	}
	if (request->format == FORMAT_CAPTURE &&
	    !export_capture_check(&request->input, request->folds, &failure))
		return say_wrong_usage(command, &failure);
	request->origin = output_origin_of(paths);
	if (!output_origin_check_spared(&request->origin, request->output_path, &failure))
		return say_wrong_usage(command, &failure);

	request->input.keeps_raw = request->format == FORMAT_CAPTURE;
	request->input.keeps_raw_rows = request->format == FORMAT_HTML;

	int status = input_load(command, paths, &request->input, &profile);

	if (status != OPTIONS_READ)
		return status;
	input_coverage_say(profile, NULL);
	if (request->format == FORMAT_COLLAPSED || is_like_pprof(request->format) ||
	    request->format == FORMAT_SPEEDSCOPE || request->format == FORMAT_HTML)
		input_prepare_for_adding(&request->input, profile);
	if (request->folds)
		fold(profile, &request->input.view, request->input.packages);
	status = export(command, request, profile);
	profile_free(profile);
	return status;
}

int command_export(int argc, char **argv)
{
	struct request request = { .format = FORMAT_NOT_GIVEN, .output_path = "-" };
	const struct option_spec options[] = {
		{ 'f', "format", "FORMAT", FORMAT_LIST, read_format, &request.format },
		{ 'o', "output", "FILE", "where to write (default: standard output)", read_text,
		  &request.output_path },
		{ 0, "paths", NULL,
		  "whole paths in collapsed and chrome; the rest always have them", read_flag,
		  &request.whole_paths },
		{ 0, "fold", NULL, "fold the stacks as report --tree does", read_flag,
		  &request.folds },
		{ 0, "source", NULL, "with -f html: put your code's hot files in the page",
		  read_flag, &request.wants_source },
		APP_OPTION(&request.input),
		VIEW_OPTIONS(&request.input),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper export FILE... -f FORMAT [OPTIONS]\n\n"
			 "Writes captures or collapsed stacks in a format that other tools read.\n",
		.examples =
			"  pitviper export app.pvp -f html -o app.html\n"
			"  pitviper export app.pvp -f collapsed --clock cpu | flamegraph.pl > "
			"cpu.svg\n"
			"  pitviper export app.pvp -f pprof -o app.pb.gz && go tool pprof -top "
			"app.pb.gz\n"
			"  pitviper export app.pvp -f otlp -o app.otlp.pb\n"
			"  pitviper export app.pvp -f speedscope -o app.speedscope.json\n"
			"  pitviper export app.pvp -f pstats -o app.prof && snakeviz app.prof\n"
			"  pitviper export app.pvp -f callgrind -o callgrind.out.app\n"
			"  pitviper export app.pvp -f chrome -o app.json    # needs a timeline\n"
			"  pitviper export captures/ --from -1h --where service=shop -f capture -o "
			"shop.pvp\n",
		.options = options,
	};
	struct operands paths;
	int status = options_read(&command, argc, argv, &paths);

	if (status == OPTIONS_READ)
		status = load_and_export(argv[0], &request, &paths);
	input_request_free(&request.input);
	output_origin_free(&request.origin);
	return status;
}
