#include "cli/commands.h"

#include "cli/flight_options.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/recording_run.h"

int command_record(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS };
	const char *given_path = NULL;
	struct flight_options *flight = &plan.recorder.flight;
	const struct option_spec options[] = {
		PID_OPTION(&plan),
		SCOPE_OPTIONS(&plan),
		DURATION_OPTION(&plan),
		FREQUENCY_OPTION(&plan),
		TASKS_OPTION(&plan),
		HOOK_OPTIONS(&plan),
		NATIVE_OPTIONS(&plan.recorder),
		OUTPUT_OPTION(&given_path),
		{ 0, "timeline", NULL, "keep when each thread did what", read_flag,
		  &flight->makes_timeline },
		TRIGGER_OPTIONS(flight),
		HISTORY_SIZE_OPTION(flight),
		MAX_STACKS_OPTION(&plan),
		MAX_THREADS_OPTION(&plan),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper record [OPTIONS] -- COMMAND...\n"
			 "       pitviper record [OPTIONS] -p PID[,PID] | --cgroup PATH | "
			 "--container ID | --all\n\n"
			 "Records where Python's threads spend their time, on a CPU and off it.\n"
			 "With --trigger, it waits for the first incident and saves only that.\n",
		.examples = "  sudo pitviper record -- python app.py\n"
			    "  sudo pitviper record -p 1234 -d 30s -o app.pvp\n"
			    "  sudo pitviper record -p 1234 --trigger 'stall>200ms' -o stall.pvp\n",
		.options = options,
		.takes_command = true,
	};
	struct operands words;
	struct failure failure;

	*flight = (struct flight_options)FLIGHT_UNSETTLED_OPTIONS;

	int status = options_read(&command, argc, argv, &words);

	plan.only_watches = flight->triggers.count;
	if (status == OPTIONS_READ && !flight_settle_for_record(&plan.recorder, &failure))
		status = say_wrong_usage(argv[0], &failure);
	if (status == OPTIONS_READ) {
		session_offer_sudo(&plan, words.words, false);
		status = recording_run(argv[0], &plan, &words, given_path);
	}
	free(plan.pids.pids.items);
	return status;
}
