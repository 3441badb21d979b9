#include "cli/recording.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "profile/capture.h"

#include <unistd.h>

bool recording_save(struct profile *profile, struct destination *destination, const char *fault)
{
	struct failure failure;
	size_t size;

	recording_add_command_line(profile);

	uint8_t *bytes = capture_encode(profile, &size, &failure);
	bool saved = bytes && destination_save(destination, bytes, size, fault);

	if (!bytes) {
		say_failure(&failure);
		destination_say_part_is_left(destination);
	}
	free(bytes);
	return saved;
}

bool recording_check_python_was_seen(const struct session *session, struct failure *failure)
{
	struct recorder_progress progress = recorder_progress(session->recorder);

	if (progress.trace.has_traced)
		return true;
	if (!progress.saw_python && scope_request_cnt(&session->plan->scope))
		return fail(failure, "no Python that pitviper can read was seen to run there.");
	/* It was Python a moment before, or pitviper would not have begun. */
	if (!progress.saw_python && !session->plan->command)
		return fail(failure, "the target ended, or ran another program, while pitviper was "
				     "attaching. To "
				     "record a short run, launch it: pitviper record -- COMMAND.");
	if (!progress.saw_python)
		return fail(
			failure,
			"no Python that pitviper can read was seen to run, so %s no "
			"Python frames. After --, give a command that runs CPython 3.8 or newer.",
			session->plan->only_watches ? "there were" : "the capture has");
	/* A process that was attached to may simply have had nothing to do. */
	if (!session->plan->recorder.trace || session->plan->recorder.trace->starts_paused ||
	    (!session->plan->command && !progress.trace.has_missed_calls))
		return true;
	return fail(failure, "no call was traced. The notes above say why.");
}

void recording_add_command_line(struct profile *profile)
{
	char *command_line = proc_command_line(getpid());

	profile->command_line = profile_intern(profile, command_line ? command_line : "");
	free(command_line);
}

int recording_end(struct session *session, bool has_worked)
{
	struct failure failure;
	bool has_python = recording_check_python_was_seen(session, &failure);

	if (!has_python)
		say_failure(&failure);

	int command_status = session_end(session);

	return !has_worked || (!has_python && !command_status) ? STATUS_FAILED : command_status;
}

bool recording_choose_target(struct session_plan *plan, const struct operands *words,
			     struct failure *failure)
{
	plan->command = words->count ? words->words : NULL;

	int scope_cnt = scope_request_cnt(&plan->scope);

	if (!plan->command && !plan->pids.pids.count && !scope_cnt)
		return fail(failure, "name a target: -- COMMAND, or -p PID%s.",
			    plan->recorder.trace ? "" : "; or --cgroup, --container or --all");
	if (plan->command && plan->pids.pids.count)
		return fail(failure, "give either a command or -p, not both.");
	return !scope_cnt || (scope_cnt == 1 && !plan->command && !plan->pids.pids.count) ||
	       fail(failure, "give only one of a command, -p, --cgroup, --container and --all.");
}

bool recording_check_path(const char *given_path, struct failure *failure)
{
	if (given_path && !strcmp(given_path, "-") && isatty(STDOUT_FILENO))
		return fail(failure,
			    "a capture is binary. Redirect standard output, or give -o FILE.");
	return true;
}
