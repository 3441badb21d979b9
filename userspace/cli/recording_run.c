/* The course of record and trace, from the options to the closing summary. */
#include "cli/recording_run.h"

#include "analysis/scaling.h"
#include "cli/first_incident.h"
#include "cli/messages.h"
#include "cli/recorded_windows.h"
#include "cli/recording.h"
#include "cli/state_totals.h"
#include "formats/report.h"
#include "formats/states_text.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <unistd.h>

/* As in a shell, a command that a signal ended has a status above this. */
#define STATUS_SIGNAL_BASE 128

static void say_saved(const struct summary *summary, const char *path)
{
	const struct profile *profile = summary->profile;

	if (profile->kind == PROFILE_TRACED)
		say("saved %s of tracing. Read it with: pitviper report %s",
		    duration_format(profile->duration_ns).text, path);
	else
		say("saved %s of recording, with %" PRIu64
		    " CPU %s. Read it with: pitviper report %s",
		    duration_format(profile->duration_ns).text, summary->cpu_sample_cnt,
		    text_plural(summary->cpu_sample_cnt, "sample", "samples"), path);
}

static void summarise(struct profile *profile, size_t thread_cnt,
		      const struct destination *destination, bool has_python)
{
	struct view everything = { 0 };

	scaling_apply(profile, &everything);

	struct summary *summary = summary_new(profile, &everything);

	summary->thread_cnt = thread_cnt;
	if (isatty(STDERR_FILENO))
		states_write_text(stderr, summary);
	if (profile->kind == PROFILE_TRACED)
		report_write_tracing(stderr, summary);
	report_write_caveats(stderr, summary);
	if (has_python && !destination_is_stdout(destination))
		say_saved(summary, destination->path);
	else if (!destination_is_stdout(destination))
		say("what little was recorded is in %s.", destination->path);
	summary_free(summary);
}

static bool has_calls(const struct profile *profile)
{
	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->call_cnt || sample->resume_cnt)
			return true;
	}
	return false;
}

/*
 * Whether it may replace an earlier capture. Python that fails on a mistyped name looks like a
 * program that crashed, whose recording is worth having, so after any failure both are kept.
 */
static bool check_has_worked(const struct session *session, const struct profile *profile,
			     int failure_status, struct failure *fault)
{
	if (failure_status)
		return fail(fault, "the command failed with status %d", failure_status);
	/* A process that was attached to, and missed nothing, simply had nothing to do. */
	if (profile->kind == PROFILE_TRACED)
		return has_calls(profile) ||
		       (!session->plan->command && !profile_is_estimated(profile, "calls")) ||
		       fail(fault, "the trace has no calls");
	return (recorder_progress(session->recorder).saw_python && profile->samples.count) ||
	       fail(fault, "no Python was recorded");
}

static void keep_window(struct session *session, void *windows)
{
	struct profile *window = recorder_close_window(session->recorder);

	recording_add_command_line(window);
	recorded_windows_add(windows, window);
}

/* A trace can't be appended to, since pitviper.clear() takes from what it has. */
static void keep_trace(struct session *session, void *context)
{
	struct destination *destination = context;

	if (destination->stream.file || !part_file_can_replace(destination->part))
		return;

	struct profile *so_far = recorder_copy_trace_so_far(session->recorder);

	recording_add_command_line(so_far);
	part_file_replace(destination->part, so_far);
}

static int record(const struct session_plan *plan, struct destination *destination)
{
	struct recorded_windows windows = { destination->part, destination->stream.file };
	struct failure failure, fault;
	struct session session;

	if (!session_start(&session, plan, &failure))
		return say_failure(&failure);
	if (plan->recorder.flight.triggers.count)
		return first_incident_record(&session, destination);
	session_run(&session, plan->recorder.trace
				      ? (struct session_chore){ keep_trace, destination }
				      : (struct session_chore){ keep_window, &windows });

	bool have_all_ended = !recorder_progress(session.recorder).live_process_cnt;
	struct profile *last = recorder_finish(session.recorder);
	int failure_status = session_failure_status(&session, have_all_ended);

	/* A server that was told to stop has run for as long as its user liked. */
	last->ends_command = plan->command && have_all_ended && !session.was_interrupted &&
			     failure_status <= STATUS_SIGNAL_BASE;

	struct profile *whole = recorded_windows_finish(&windows, last);
	size_t thread_cnt = whole ? whole->threads.count : 0;
	struct profile *profile = whole ?: state_totals_finish(windows.totals, &thread_cnt);
	const char *fault_text =
		check_has_worked(&session, profile, failure_status, &fault) ? NULL : fault.text;
	bool saved = whole ? recording_save(whole, destination, fault_text)
			   : destination_save(destination, NULL, 0, fault_text);

	if (saved)
		summarise(profile, thread_cnt, destination,
			  recording_check_python_was_seen(&session, &failure));
	profile_free(profile);
	return recording_end(&session, saved);
}

int recording_run(const char *command, struct session_plan *plan, const struct operands *words,
		  const char *given_path)
{
	struct destination destination;
	struct failure failure;

	if (!recording_choose_target(plan, words, &failure) ||
	    !recording_check_path(given_path, &failure))
		return say_wrong_usage(command, &failure);
	plan->command_stdout_to_stderr = given_path && !strcmp(given_path, "-");

	int status = destination_reserve(&destination, given_path, &failure)
			     ? record(plan, &destination)
			     : say_failure(&failure);

	destination_free(&destination);
	return status;
}
