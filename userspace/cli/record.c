#include "cli/commands.h"

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/session.h"
#include "formats/report.h"
#include "profile/capture.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#define MAX_SAMPLE_HZ 10000
#define MAX_CAPACITY (1U << 22)

static char *default_capture_name(void)
{
	time_t now = time(NULL);
	struct tm parts;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &parts));

	char *name = alloc_format("pitviper-%s.pvp", stamp);

	for (int copy = 2; !access(name, F_OK); copy++) {
		free(name);
		name = alloc_format("pitviper-%s-%d.pvp", stamp, copy);
	}
	return name;
}

/* The output is open already, or zeroed. */
static bool write_file(struct output *output, const char *path, const uint8_t *bytes, size_t size,
		       struct failure *failure)
{
	if (!output->file && !output_open(output, path, true, failure))
		return false;
	fwrite(bytes, 1, size, output->file);
	return output_commit(output, failure);
}

/* An incident may not happen twice, so a recording is kept somewhere if at all possible. */
static void rescue(const uint8_t *bytes, size_t size)
{
	const char *folder = getenv("TMPDIR");
	char *path = alloc_format("%s/pitviper-XXXXXX.pvp", folder && *folder ? folder : "/tmp");
	int fd = mkstemps(path, (int)strlen(".pvp"));
	struct failure failure;

	if (fd >= 0) {
		close(fd);
		if (write_file(&(struct output){ 0 }, path, bytes, size, &failure))
			say("the capture was saved as %s instead.", path);
		else
			unlink(path);
	}
	free(path);
}

static bool save(const struct profile *profile, struct output *output, const char *path)
{
	struct failure failure;
	size_t size;
	uint8_t *bytes = capture_encode(profile, &size, &failure);
	bool saved = bytes && write_file(output, path, bytes, size, &failure);

	if (!saved)
		say_failure(&failure);
	if (!saved && bytes)
		rescue(bytes, size);
	free(bytes);
	return saved;
}

static void summarise(const struct profile *profile, const char *path)
{
	struct view everything = { 0 };
	struct summary *summary = summary_new(profile, &everything);

	if (isatty(STDERR_FILENO))
		report_write_states(stderr, summary);
	report_write_caveats(stderr, summary);
	if (strcmp(path, "-") != 0)
		say("saved %s of recording, with %" PRIu64
		    " CPU %s. Read it with: pitviper report %s",
		    duration_format(profile->duration_ns).text, summary->cpu_sample_cnt,
		    text_plural(summary->cpu_sample_cnt, "sample", "samples"), path);
	summary_free(summary);
}

static int record(const struct session_plan *plan, const char *path)
{
	struct failure failure;
	struct session session;
	struct output output;

	if (!output_reserve(&output, path, &failure))
		return say_failure(&failure);
	if (!session_start(&session, plan, &failure)) {
		output_discard(&output);
		return say_failure(&failure);
	}
	session_run(&session);

	struct profile *profile = recorder_close_window(session.recorder);
	bool saw_python = recorder_progress(session.recorder).saw_python;
	char *command_line = proc_command_line(getpid());

	recorder_stop(session.recorder);
	profile->command_line = profile_intern(profile, command_line ? command_line : "");

	bool saved = save(profile, &output, path);

	output_discard(&output);
	if (saved)
		summarise(profile, path);
	if (!saw_python)
		say("no Python that pitviper can read was seen to run, so the capture has no "
		    "Python frames. After --, give a command that runs CPython 3.8 or newer.");
	free(command_line);
	profile_free(profile);

	int command_status = session_end(&session);

	return !saved || (!saw_python && !command_status) ? STATUS_FAILED : command_status;
}

static bool check_plan(const struct session_plan *plan, const char *path, struct failure *failure)
{
	if (!plan->command && !plan->pids.pids.count)
		return fail(failure, "name a target: -- COMMAND, or -p PID.");
	if (plan->command && plan->pids.pids.count)
		return fail(failure, "give either a command or -p, not both.");
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return fail(failure,
			    "a capture is binary. Redirect standard output, or give -o FILE.");
	return true;
}

int command_record(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS };
	const char *given_path = NULL;
	const struct option_spec options[] = {
		{ 'p', "pid", "PID[,PID]", "running processes, with their children", read_pids,
		  &plan.pids },
		{ 'd', "duration", "TIME", "such as 30s (default: until exit or Ctrl-C)",
		  read_duration, &plan.duration_ns },
		{ 'F', "frequency", "HZ", "CPU samples per second (default 99)", read_number,
		  &plan.recorder.sample_hz, 1, MAX_SAMPLE_HZ },
		{ 'o', "output", "FILE", "the capture (default pitviper-DATE-TIME.pvp)", read_text,
		  &given_path },
		{ 0, "max-stacks", "N", "counters that the kernel holds at once (default 16384)",
		  read_number, &plan.recorder.max_stacks, 16, MAX_CAPACITY },
		{ 0, "max-threads", "N", "threads followed at once (default 8192)", read_number,
		  &plan.recorder.max_threads, 1, MAX_CAPACITY },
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
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);
	char *path = given_path ? alloc_string(given_path) : default_capture_name();

	plan.command = words.count ? words.words : NULL;
	plan.command_stdout_to_stderr = !strcmp(path, "-");
	if (status == OPTIONS_READ)
		status = check_plan(&plan, path, &failure) ? record(&plan, path)
							   : say_wrong_usage(argv[0], &failure);
	free(path);
	free(plan.pids.pids.items);
	return status;
}
