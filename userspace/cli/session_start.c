/* Begins a session: launches, attaches or watches a scope, and says so. */
#include "cli/session.h"

#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/sudo_offer.h"
#include "target/pty_keeper.h"
#include "util/duration.h"
#include "util/text.h"

#include <stdio.h>
#include <unistd.h>

/* For hooks to load before the trace is announced. An idle process takes its own time. */
#define HOOK_PATIENCE_NS (300 * NS_PER_MS)
#define HOOK_POLL_NS (2 * NS_PER_MS)

/* Before anything slow, so that no signal can end pitviper between here and a written capture. */
static bool catch_signals(struct session *session, struct failure *failure)
{
	const struct session_plan *plan = session->plan;
	int more[4] = { SIGCHLD }, *next = more + 1;

	/* A stopped tracer would leave its hook in for good, so Ctrl-Z ends an attached trace. */
	if (plan->recorder.trace && !plan->command)
		*next++ = SIGTSTP;
	if (plan->takes_usr1)
		*next = SIGUSR1;
	signal(SIGCHLD, SIG_DFL);
	session->signal_fd = signals_catch(more, NULL, failure);
	return session->signal_fd >= 0;
}

static bool check_pids(const struct pid_list *list, struct failure *failure)
{
	vec_for_each(pid, &list->pids) {
		if (!proc_check_process(*pid, failure))
			return false;
	}
	return true;
}

static uint32_t count_invited(const struct recorder_progress *progress)
{
	return progress->trace.invited_process_cnt + progress->marking.invited_process_cnt;
}

/* Fails if no process can be traced, or marked. */
static bool await_feeds(struct session *session, struct failure *failure)
{
	uint64_t end_ns = monotonic_ns() +
			  min_u64(HOOK_PATIENCE_NS, session->plan->duration_ns ?: UINT64_MAX);
	struct recorder_progress progress = recorder_progress(session->recorder);

	while (count_invited(&progress) && monotonic_ns() < end_ns &&
	       recorder_run(session->recorder, monotonic_ns() + HOOK_POLL_NS, -1) ==
		       RECORDER_DEADLINE)
		progress = recorder_progress(session->recorder);
	if (progress.trace.traced_process_cnt || progress.marking.marked_process_cnt ||
	    count_invited(&progress))
		return true;
	if (progress.marking.refusal)
		return fail(failure, "%s: %s",
			    session->plan->recorder.marks_requests ? "can't count requests"
								   : "can't sample allocations",
			    progress.marking.refusal);
	return !progress.trace.refusal || fail(failure, "%s", progress.trace.refusal);
}

static bool attach(struct session *session, struct failure *failure)
{
	const struct pid_list *list = &session->plan->pids;

	if (!check_pids(list, failure))
		return false;
	session->recorder = recorder_new(&session->plan->recorder, failure);
	if (!session->recorder)
		return false;
	vec_for_each(pid, &list->pids) {
		if (!recorder_attach(session->recorder, *pid, failure))
			return false;
	}
	recorder_begin(session->recorder);
	return await_feeds(session, failure);
}

static bool watch_scope(struct session *session, struct failure *failure)
{
	struct recorder_options options = session->plan->recorder;

	if (!scope_open(&session->plan->scope, &session->scope, failure))
		return false;
	options.scope = &session->scope;
	session->recorder = recorder_new(&options, failure);
	return session->recorder && recorder_watch_scope(session->recorder, failure);
}

static bool prepare_recorder(struct session *session, struct failure *failure)
{
	const struct launch *launch = &session->launch;

	session->recorder = recorder_new(&session->plan->recorder, failure);
	return session->recorder &&
	       recorder_await_launch(session->recorder, launch->pid,
				     *launch->interpreter_path ? launch->interpreter_path : NULL,
				     failure) &&
	       (!session->hook_folder ||
		recorder_attach_hook(session->recorder, session->hook_folder, failure));
}

static bool release_command(struct session *session, struct failure *failure)
{
	struct signal_relay_options options = {
		.command_pid = session->launch.pid,
		.command_is_detached = session->plan->detached_output_fd,
		.kept_signal = session->plan->takes_usr1 ? SIGUSR1 : 0,
	};

	session->relay = signal_relay_start(&options, failure);
	if (!session->relay)
		return false;
	recorder_begin(session->recorder);
	if (launch_release(&session->launch, failure))
		return true;
	signal_relay_stop(session->relay);
	session->relay = NULL;
	return false;
}

static bool launch(struct session *session, struct failure *failure)
{
	const struct trace_options *trace = session->plan->recorder.trace;

	if (((trace && trace->uses_hook) || recorder_options_mark(&session->plan->recorder)) &&
	    !(session->hook_folder = hook_folder_new(getpid(), failure)))
		return false;

	struct launch_options options = {
		.argv = session->plan->command,
		.secret_variables = session->plan->secret_variables,
		.python_path_entry = session->hook_folder ? session->hook_folder->path : NULL,
		.stdout_to_stderr = session->plan->command_stdout_to_stderr,
		.detached_output_fd = session->plan->detached_output_fd,
	};

	if (!launch_prepare(&session->launch, &options, failure))
		return false;
	session->command_is_running =
		prepare_recorder(session, failure) && release_command(session, failure);
	if (!session->command_is_running)
		launch_abandon(&session->launch);
	return session->command_is_running;
}

static void announce_trace(const struct session *session, const char *targets, const char *until)
{
	const struct trace_options *trace = session->plan->recorder.trace;
	struct recorder_progress progress = recorder_progress(session->recorder);

	say("tracing %s %s, %s. Ctrl-C stops and saves.", targets, until,
	    trace->uses_hook ? "by the hook, which adds about 0.15 us to each call"
	    : progress.trace.has_sampled_times
		    ? "by CPython's function__return probe, which adds about 3 us to each call"
		    : "by CPython's function probes, which add about 4 us to each call");
	if (progress.trace.invited_process_cnt)
		say("the hook goes in when %s main thread next runs Python code.",
		    progress.live_process_cnt > 1 ? "each process's" : "the process's");
	if (trace->starts_paused)
		say("paused until the program calls pitviper.start() or enters a region.");
}

static void announce_scope(const struct session *session)
{
	const struct session_plan *plan = session->plan;
	struct recorder_health health = recorder_health(session->recorder);
	char *place = scope_describe(&plan->scope);

	say("recording processes in %s at %u Hz%s%s; %u of them %s Python now. Ctrl-C stops%s.",
	    place, plan->recorder.sample_hz, plan->duration_ns ? " for " : "",
	    plan->duration_ns ? duration_format(plan->duration_ns).text : "",
	    health.python_process_cnt, text_plural(health.python_process_cnt, "is", "are"),
	    plan->only_watches ? "" : " and saves");
	vec_for_each(process, &health.unread)
		say("warning: No Python frames: %s", process->reason);
	free(place);
}

static void announce(const struct session *session)
{
	const struct session_plan *plan = session->plan;
	uint32_t process_cnt = recorder_progress(session->recorder).live_process_cnt;
	char others[32] = "", targets[64], until[64] = "until it exits";

	if (process_cnt > 1)
		snprintf(others, sizeof(others), " and %u more", process_cnt - 1);
	if (plan->duration_ns)
		snprintf(until, sizeof(until), "for %s", duration_format(plan->duration_ns).text);
	snprintf(targets, sizeof(targets), "process %d%s",
		 plan->command ? session->launch.pid : plan->pids.pids.items[0], others);
	if (plan->recorder.trace)
		announce_trace(session, targets, until);
	else
		say("recording %s at %u Hz %s. Ctrl-C stops%s.", targets, plan->recorder.sample_hz,
		    until, plan->only_watches ? "" : " and saves");
}

void session_offer_sudo(const struct session_plan *plan, char *const *command, bool traces)
{
	bool launches = command && *command;

	/* Wrong usage is told without a question first. */
	if (launches + !!plan->pids.pids.count + scope_request_cnt(&plan->scope) == 1)
		sudo_offer_if_needed((struct privilege_needs){
			.samples = true,
			.traces = traces || recorder_options_mark(&plan->recorder),
			.launches = launches,
			.pids = &plan->pids,
			.scope = &plan->scope });
}

bool session_start(struct session *session, const struct session_plan *plan,
		   struct failure *failure)
{
	bool has_scope = scope_request_cnt(&plan->scope);

	*session = (struct session){ .plan = plan };
	if (plan->command && !plan->detached_output_fd)
		pty_keeper_start();
	if (!catch_signals(session, failure) || !(plan->command ? launch(session, failure)
						  : has_scope	? watch_scope(session, failure)
								: attach(session, failure))) {
		session_end(session);
		return false;
	}
	session->start_ns = monotonic_ns() - recorder_progress(session->recorder).elapsed_ns;
	(has_scope ? announce_scope : announce)(session);
	return true;
}
