#include "cli/commands.h"

#include "cli/build_kind.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/top_run.h"
#include "top/terminal.h"
#include "util/duration.h"

#include <langinfo.h>
#include <locale.h>

/* Closing a window waits for an RCU grace period, which can take tens of milliseconds. */
#define INTERVAL_MIN_NS (100 * NS_PER_MS)

static bool read_interval(const struct option_spec *spec, const char *text, struct failure *failure)
{
	return (duration_parse(text, spec->out) && *(uint64_t *)spec->out >= INTERVAL_MIN_NS) ||
	       fail(failure, "a time of 100ms or more, such as 500ms or 5s");
}

static void choose_locale(void)
{
	setlocale(LC_CTYPE, "");
	/* For another encoding glibc loads a module of the host's, which needs the host's libc. */
	if (build_is_static && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C");
}

static int watch(struct session_plan plan, uint64_t interval_ns)
{
	struct command_log log = { 0 };
	struct failure failure;
	struct session session;
	int status;

	session_offer_sudo(&plan, plan.command, false);
	choose_locale();

	bool has_screen = terminal_is_usable(&failure);

	if (!has_screen && *failure.text)
		say("printing snapshots, since %s", failure.text);
	if (has_screen && plan.command && !command_log_open(&log, &failure))
		return say_failure(&failure);
	plan.detached_output_fd = log.path ? &log.fd : NULL;
	plan.command_stdout_to_stderr = !has_screen;
	if (session_start(&session, &plan, &failure))
		status = recording_end(&session,
				       has_screen ? top_run_screen(&session, interval_ns, &log)
						  : top_run_snapshots(&session, interval_ns));
	else
		status = say_failure(&failure);
	command_log_close(&log);
	return status;
}

int command_top(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS, .only_watches = true };
	uint64_t interval_ns = NS_PER_S;
	const struct option_spec options[] = {
		PID_OPTION(&plan),
		SCOPE_OPTIONS(&plan),
		DURATION_OPTION(&plan),
		FREQUENCY_OPTION(&plan),
		TASKS_OPTION(&plan),
		HOOK_OPTIONS(&plan),
		NATIVE_OPTIONS(&plan.recorder),
		{ 0, "interval", "TIME", "between updates (default 1s)", read_interval,
		  &interval_ns },
		MAX_STACKS_OPTION(&plan),
		MAX_THREADS_OPTION(&plan),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper top [OPTIONS] -- COMMAND...\n"
			 "       pitviper top [OPTIONS] -p PID[,PID] | --cgroup PATH | --container "
			 "ID | --all\n\n"
			 "Shows processes, threads and hot functions live. Press ? for the keys.\n"
			 "Without a terminal, it prints a snapshot at each interval.\n",
		.examples = "  sudo pitviper top -p 1234\n"
			    "  sudo pitviper top -- python app.py\n"
			    "  sudo pitviper top -p 1234 --interval 10s -d 5m > top.log\n",
		.options = options,
		.takes_command = true,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (plan.recorder.marks_requests)
		plan.recorder.flight = (struct flight_options)FLIGHT_DEFAULT_OPTIONS;
	if (status == OPTIONS_READ)
		status = recording_choose_target(&plan, &words, &failure)
				 ? watch(plan, interval_ns)
				 : say_wrong_usage(argv[0], &failure);
	free(plan.pids.pids.items);
	return status;
}
