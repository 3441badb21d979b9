#include "cli/commands.h"

#include "cli/recording.h"

#define MAX_SAMPLE_HZ 10000

int command_record(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS };
	const char *given_path = NULL;
	const struct option_spec options[] = {
		PID_OPTION(&plan),
		{ 'd', "duration", "TIME", "such as 30s (default: until exit or Ctrl-C)",
		  read_duration, &plan.duration_ns },
		{ 'F', "frequency", "HZ", "CPU samples per second (default 99)", read_number,
		  &plan.recorder.sample_hz, 1, MAX_SAMPLE_HZ },
		OUTPUT_OPTION(&given_path),
		{ 0, "max-stacks", "N", "counters that the kernel holds at once (default 16384)",
		  read_number, &plan.recorder.max_stacks, 16, MAX_CAPACITY },
		MAX_THREADS_OPTION(&plan),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper record [OPTIONS] -- COMMAND...\n"
			 "       pitviper record [OPTIONS] -p PID[,PID]\n\n"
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
