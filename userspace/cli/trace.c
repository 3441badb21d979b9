#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/recording_run.h"
#include "cpython/function_probes.h"
#include "tracing/feed_check.h"

#define DEFAULT_MAX_NODES 262144
#define MIN_NODES 64
#define DEFAULT_MAX_SEGMENTS 1000000
#define MAX_SEGMENTS 20000000
/* Tracing slows a program down, so one that was only attached to is let go again soon. */
#define ATTACHED_DURATION_NS (10 * NS_PER_S)
/* With the probes, samples measure what those cost, and on 3.11 the times themselves. */
#define USDT_SAMPLE_HZ 999

struct trace_request {
	struct session_plan plan;
	struct trace_options options;
	bool keeps_timeline;
};

/* The probes can harm a target, so they are never taken unasked. */
static bool read_via(const struct option_spec *spec, const char *text, struct failure *failure)
{
	bool *uses_hook = spec->out;

	*uses_hook = !strcmp(text, "auto") || !strcmp(text, "hook");
	return *uses_hook || !strcmp(text, "usdt") || fail(failure, "auto, usdt or hook");
}

static bool check_usage(struct trace_request *request, struct failure *failure)
{
	struct trace_options *options = &request->options;
	const char *hook_option = options->traces_builtins		 ? "--builtins"
				  : request->plan.recorder.follows_tasks ? "--tasks"
				  : options->starts_paused		 ? "--paused"
									 : NULL;

	if (hook_option && !options->uses_hook)
		return fail(failure, "%s needs the hook. Leave out --via usdt.", hook_option);
	if (options->max_segments && !request->keeps_timeline)
		return fail(failure, "--max-timeline needs --timeline.");
	if (request->keeps_timeline && !options->max_segments)
		options->max_segments = DEFAULT_MAX_SEGMENTS;
	return true;
}

static bool prepare_feed(struct trace_request *request, const struct operands *words,
			 struct failure *failure)
{
	struct session_plan *plan = &request->plan;
	bool uses_hook = request->options.uses_hook;

	plan->recorder.trace = &request->options;
	if (!uses_hook)
		plan->recorder.sample_hz = USDT_SAMPLE_HZ;
	if (words->count)
		return uses_hook || function_probes_check_command(words->words, failure);
	if (!plan->duration_ns)
		plan->duration_ns = ATTACHED_DURATION_NS;
	return !plan->pids.pids.count || feed_check_running(&plan->pids, uses_hook, failure);
}

static int trace(const char *command, struct trace_request *request, const struct operands *words,
		 const char *given_path)
{
	struct failure failure;

	if (!check_usage(request, &failure))
		return say_wrong_usage(command, &failure);
	session_offer_sudo(&request->plan, words->words, true);
	if (!prepare_feed(request, words, &failure))
		return say_failure(&failure);
	return recording_run(command, &request->plan, words, given_path);
}

int command_trace(int argc, char **argv)
{
	struct trace_request request = { .plan.recorder = RECORDER_DEFAULT_OPTIONS,
					 .options = { .uses_hook = true,
						      .max_nodes = DEFAULT_MAX_NODES } };
	const char *given_path = NULL;
	const struct option_spec options[] = {
		PID_OPTION(&request.plan),
		{ 'd', "duration", "TIME", "such as 30s (default: 10s with -p, or until exit)",
		  read_duration, &request.plan.duration_ns },
		OUTPUT_OPTION(&given_path),
		{ 0, "via", "auto|usdt|hook", "the hook (default), or CPython's slow, risky probes",
		  read_via, &request.options.uses_hook },
		{ 0, "builtins", NULL, "count C functions too", read_flag,
		  &request.options.traces_builtins },
		TASKS_OPTION(&request.plan),
		{ 0, "paused", NULL, "wait for pitviper.start() or a region", read_flag,
		  &request.options.starts_paused },
		{ 0, "timeline", NULL, "keep the order of calls and waits", read_flag,
		  &request.keeps_timeline },
		{ 0, "max-timeline", "N", "its size; a call takes two (default 1000000)",
		  read_number, &request.options.max_segments, 1, MAX_SEGMENTS },
		{ 0, "max-stacks", "N", "distinct stacks of live threads (default 262144)",
		  read_number, &request.options.max_nodes, MIN_NODES, 4 * MAX_CAPACITY },
		MAX_THREADS_OPTION(&request.plan),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper trace [OPTIONS] -- COMMAND...\n"
			 "       pitviper trace [OPTIONS] -p PID[,PID]\n\n"
			 "Counts and times every Python call, by whole stack.\n",
		.examples = "  sudo pitviper trace -- python app.py\n"
			    "  sudo pitviper trace -p 1234 -d 5s -o app.pvp\n",
		.options = options,
		.takes_command = true,
	};
	struct operands words;
	int status = options_read(&command, argc, argv, &words);

	if (status == OPTIONS_READ)
		status = trace(argv[0], &request, &words, given_path);
	free(request.plan.pids.pids.items);
	return status;
}
