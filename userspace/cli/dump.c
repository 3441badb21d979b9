#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/sudo_offer.h"
#include "dump/dump.h"
#include "formats/snapshot.h"
#include "recorder/dump_native.h"

static int dump(const struct pid_list *pids, const struct scope_request *request,
		const struct recorder_options *native, struct snapshot_parts parts, bool as_json)
{
	struct snapshot snapshot = { 0 };
	struct scope scope = { 0 };
	struct failure failure;
	bool samples = native->has_native_frames || native->has_kernel_frames;

	sudo_offer_if_needed(
		(struct privilege_needs){ .samples = samples, .pids = pids, .scope = request });

	bool taken = (pids->pids.count || scope_open(request, &scope, &failure)) &&
		     dump_take(pids, &scope, parts, &snapshot, &failure);

	scope_close(&scope);
	if (taken && samples)
		taken = dump_add_native(&snapshot, *native, &failure);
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
	struct scope_request scope = { 0 };
	struct recorder_options native = RECORDER_DEFAULT_OPTIONS;
	struct snapshot_parts parts = { .has_greenlets = true };
	bool as_json = false;
	const struct option_spec options[] = {
		{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids,
		  &pids },
		SCOPE_REQUEST_OPTIONS(&scope),
		{ 0, "tasks", NULL, "also the asyncio tasks, each under the one that awaits it",
		  read_flag, &parts.has_tasks },
		{ 0, "locals", NULL, "also the variables of each thread's frames", read_flag,
		  &parts.has_locals },
		NATIVE_OPTIONS(&native),
		{ 0, "json", NULL, "print JSON", read_flag, &as_json },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper dump [OPTIONS] -p PID[,PID] | --cgroup PATH | "
			 "--container ID | --all\n\n"
			 "Shows each thread's state and stack now, innermost call first, and who "
			 "holds\n"
			 "and who wants the GIL. It needs ptrace rights, and BPF only for "
			 "--native\nand --kernel.\n",
		.examples = "  sudo pitviper dump -p 1234\n"
			    "  sudo pitviper dump -p 1234 --tasks\n",
		.options = options,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (status == OPTIONS_READ &&
	    (words.count || !!pids.pids.count + scope_request_cnt(&scope) != 1)) {
		failure_set(&failure, "name a running process: pitviper dump -p PID. Or give one "
				      "of --cgroup, --container and --all.");
		status = say_wrong_usage(argv[0], &failure);
	}
	if (status == OPTIONS_READ && parts.has_locals &&
	    (native.has_native_frames || native.has_kernel_frames)) {
		failure_set(&failure,
			    "--locals can't go with --native or --kernel, whose stacks are "
			    "of another moment. Make a dump with each.");
		status = say_wrong_usage(argv[0], &failure);
	}
	if (status == OPTIONS_READ)
		status = dump(&pids, &scope, &native, parts, as_json);
	free(pids.pids.items);
	return status;
}
