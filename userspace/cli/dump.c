#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/options.h"
#include "formats/snapshot.h"
#include "recorder/dump.h"

static int dump(const struct pid_list *pids, bool with_tasks, bool as_json)
{
	struct snapshot snapshot;
	struct failure failure;
	bool taken = dump_take(pids, with_tasks, &snapshot, &failure);

	if (taken && as_json)
		snapshot_write_json(stdout, &snapshot);
	else if (taken)
		snapshot_write_text(stdout, &snapshot);
	snapshot_free(&snapshot);
	return taken ? finish_stdout(STATUS_DONE) : say_failure(&failure);
}

int command_dump(int argc, char **argv)
{
	struct pid_list pids = { 0 };
	bool with_tasks = false, as_json = false;
	const struct option_spec options[] = {
		{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids,
		  &pids },
		{ 0, "tasks", NULL, "also the asyncio tasks, each under the one that awaits it",
		  read_flag, &with_tasks },
		{ 0, "json", NULL, "print JSON", read_flag, &as_json },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper dump -p PID[,PID] [--tasks] [--json]\n\n"
			 "Shows each thread's state and stack now, innermost call first, and who "
			 "holds\n"
			 "and who wants the GIL. It needs ptrace rights, but no BPF.\n",
		.examples = "  sudo pitviper dump -p 1234\n"
			    "  sudo pitviper dump -p 1234 --tasks\n",
		.options = options,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (status == OPTIONS_READ && (words.count || !pids.pids.count)) {
		failure_set(&failure, "name a running process: pitviper dump -p PID.");
		status = say_wrong_usage(argv[0], &failure);
	}
	if (status == OPTIONS_READ)
		status = dump(&pids, with_tasks, as_json);
	free(pids.pids.items);
	return status;
}
