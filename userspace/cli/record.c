#include "cli/commands.h"

#include "cli/recording.h"

int command_record(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS };
	const char *given_path = NULL;
	const struct option_spec options[] = {
		PID_OPTION(&plan),	  SCOPE_OPTIONS(&plan),	     DURATION_OPTION(&plan),
		FREQUENCY_OPTION(&plan),  TASKS_OPTION(&plan),	     OUTPUT_OPTION(&given_path),
		MAX_STACKS_OPTION(&plan), MAX_THREADS_OPTION(&plan), { 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper record [OPTIONS] -- COMMAND...\n"
			 "       pitviper record [OPTIONS] -p PID[,PID] | --cgroup PATH | "
			 "--container ID | --all\n\n"
			 "Records where Python's threads spend their time, on a CPU and off it.\n",
		.examples = "  sudo pitviper record -- python app.py\n"
			    "  sudo pitviper record -p 1234 -d 30s -o app.pvp\n",
		.options = options,
		.takes_command = true,
	};
	struct operands words;
	int status = options_read(&command, argc, argv, &words);

	if (status == OPTIONS_READ)
		status = recording_run(argv[0], &plan, &words, given_path);
	free(plan.pids.pids.items);
	return status;
}
