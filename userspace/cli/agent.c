#include "cli/commands.h"

#include "agent/agent.h"
#include "agent/control_path.h"
#include "agent/listener.h"
#include "agent/network.h"
#include "agent/notifier.h"
#include "agent/privileges.h"
#include "analysis/labels.h"
#include "cli/flight_options.h"
#include "cli/messages.h"
#include "cli/option_variables.h"
#include "cli/recording.h"
#include "target/pty_keeper.h"
#include "util/duration.h"
#include "util/text.h"

#include <ctype.h>

#define AGENT_SAMPLE_HZ 19
/* Closing a window waits for an RCU grace period, which can take tens of milliseconds. */
#define INTERVAL_MIN_NS (100 * NS_PER_MS)
#define LABEL_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool read_interval(const struct option_spec *spec, const char *text, struct failure *failure)
{
	return (duration_parse(text, spec->out) && *(uint64_t *)spec->out >= INTERVAL_MIN_NS) ||
	       fail(failure, "a time of 100ms or more, such as 15s or 1m");
}

/* Returns the size of the name in NAME=..., or 0. These are the names that Pyroscope takes. */
static size_t label_name_size(const char *text)
{
	size_t size = strspn(text, LABEL_NAME_BYTES);

	return text[size] == '=' && !isdigit(*text) && !text_starts_with(text, "__") ? size : 0;
}

static bool check_label(const struct agent_label *label, struct failure *failure)
{
	static const char *const built_in[] = { LABEL_PID, LABEL_COMMAND, LABEL_PYTHON,
						"python_version" };
	const char *comma = strchr(label->value, ',');

	for (size_t i = 0; i < ARRAY_LEN(built_in); i++) {
		if (!strcmp(label->name, built_in[i]))
			return fail(failure, "a name other than the built-in %s", built_in[i]);
	}
	/* That was meant as another label. */
	return !comma || !strchr(comma, '=') ||
	       fail(failure, "a list such as a=1,b=2, with only letters, digits and _ between a "
			     "comma and the next =");
}

/* A comma separates labels only before NAME=, so a value may have one. */
static bool read_labels(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct agent_options *options = spec->out;

	do {
		size_t name_sz = label_name_size(text);
		const char *value = name_sz ? text + name_sz + 1 : "", *end = value;

		while (*end && !(*end == ',' && label_name_size(end + 1)))
			end++;
		if (end == value)
			return fail(failure,
				    "NAME=VALUE, such as region=eu, with a name of letters, "
				    "digits and _");
		vec_push(&options->labels,
			 (struct agent_label){ text_from_bytes(text, name_sz),
					       text_from_bytes(value, end - value) });
		if (!check_label(&options->labels.items[options->labels.count - 1], failure))
			return false;
		text = end;
	} while (*text++);
	return true;
}

static bool read_push_format(const struct option_spec *spec, const char *text,
			     struct failure *failure)
{
	for (int format = 0; format < PUSH_FORMAT_CNT; format++) {
		if (!strcmp(text, push_formats[format].name)) {
			*(enum push_format *)spec->out = format;
			return true;
		}
	}
	return fail(failure, "pyroscope or otlp");
}

static bool read_address(const struct option_spec *spec, const char *text, struct failure *failure)
{
	*(const char **)spec->out = text;
	return listener_check_address(text) ||
	       fail(failure,
		    "HOST:PORT, such as 127.0.0.1:7464, or a socket's path with a / in it and "
		    "under 108 bytes");
}

static bool check_outputs(const struct agent_options *options, struct failure *failure)
{
	if (options->socket_path && options->needs_no_socket)
		return fail(failure, "give either --socket or --no-socket, not both.");
	if (!agent_has_output(options) &&
	    (options->needs_no_socket || !options->flight->history_ns))
		return fail(failure, "name an output: --dir DIR, --push URL or --listen ADDR. With "
				     "none, the agent needs its history and its socket.");
	if (!options->dir.path && options->flight->triggers.count)
		return fail(failure, "--trigger needs --dir DIR, for the incidents.");
	if (!options->dir.path && options->on_incident)
		return fail(failure, "--on-incident needs --dir DIR, for the incidents.");
	if (!options->push_url &&
	    (options->push_auth_path || options->tenant || options->push_format))
		return fail(failure,
			    "--push-format, --push-auth-file and --tenant need --push URL.");
	if (options->token_path && options->needs_no_auth)
		return fail(failure, "give either --token-file or --no-auth, not both.");
	if (!options->listen_address && (options->token_path || options->needs_no_auth))
		return fail(failure, "--token-file and --no-auth need --listen ADDR.");
	return true;
}

/* Those found while attaching. A scope's were listed with it, and later ones come as notes. */
static void list_unread(const struct session *session)
{
	struct recorder_health health = recorder_health(session->recorder);

	if (scope_request_cnt(&session->plan->scope))
		return;
	vec_for_each(process, &health.unread)
		say("warning: No Python frames: %s", process->reason);
}

static enum session_event work(struct agent *agent, struct session *session)
{
	for (;;) {
		enum session_event event =
			session_wait(session, agent_due_ns(agent), agent_fd(agent));

		if (session->got_usr1)
			agent_capture_history(agent);
		session->got_usr1 = false;
		if (event != SESSION_GOES_ON)
			return event;
		agent_work(agent);
	}
}

/* It would end an agent that is still starting. */
static void block_usr1(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int run(struct session_plan *plan, const struct agent_options *options)
{
	static const char *const secrets[] = { "PITVIPER_PUSH", "PITVIPER_PUSH_AUTH", NULL };
	struct failure failure;
	struct session session;

	plan->secret_variables = secrets;
	session_offer_sudo(plan, plan->command, false);
	block_usr1();
	/* Before the network half, which must be the child of the process that records. */
	if (plan->command)
		pty_keeper_start();

	struct agent *agent = agent_new(options, &failure);

	if (!agent)
		return say_failure(&failure);
	if (!session_start(&session, plan, &failure)) {
		agent_end(agent);
		return say_failure(&failure);
	}
	list_unread(&session);
	privileges_drop_unneeded(recorder_needs_admin(session.recorder),
				 plan->recorder.has_kernel_frames);

	bool has_begun = agent_begin(agent, session.recorder, session.signal_fd, &failure);

	if (!has_begun)
		say_failure(&failure);
	else if (work(agent, &session) == SESSION_TARGETS_ENDED && !plan->command)
		say("the target exited.");

	bool has_worked = agent_end(agent) && has_begun;

	if (plan->command)
		return recording_end(&session, has_worked);
	/* A host may have no Python for a while. That is for /healthz to say. */
	session_end(&session);
	return has_worked ? STATUS_DONE : STATUS_FAILED;
}

static void free_labels(struct agent_options *options)
{
	vec_for_each(label, &options->labels) {
		free(label->name);
		free(label->value);
	}
	free(options->labels.items);
}

static const char usage[] =
	"Usage: pitviper agent [OPTIONS] -- COMMAND...\n"
	"       pitviper agent [OPTIONS] -p PID[,PID] | --cgroup PATH | "
	"--container ID | --all\n\n"
	"Records until it is stopped, to a folder, to a server or over HTTP.\n"
	"It keeps the last minute for 'pitviper capture', SIGUSR1 and triggers.\n"
	"Each option is also a variable: --max-size is PITVIPER_MAX_SIZE.\n";
static const char examples[] = "  sudo pitviper agent --all --dir /var/lib/pitviper --keep 7d\n"
			       "  sudo pitviper agent --all --dir /var/lib/pitviper --trigger "
			       "'stall>200ms'\n"
			       "  sudo pitviper agent -p 1234 --listen 127.0.0.1:7464 --token-file "
			       "token\n";

static int settle_and_run(const char *command, struct session_plan *plan,
			  struct agent_options *agent, const struct operands *words)
{
	struct failure failure;

	plan->only_watches = !agent->dir.path;
	return recording_choose_target(plan, words, &failure) &&
			       flight_settle_for_agent(&plan->recorder, &failure) &&
			       check_outputs(agent, &failure)
		       ? run(plan, agent)
		       : say_wrong_usage(command, &failure);
}

int command_agent(int argc, char **argv)
{
	struct session_plan plan = { .recorder = RECORDER_DEFAULT_OPTIONS, .takes_usr1 = true };
	struct flight_options *flight = &plan.recorder.flight;
	struct agent_options agent = {
		.flight = flight,
		.interval_ns = 15 * NS_PER_S,
		.dir = { .keep_ns = 86400 * NS_PER_S,
			 .max_bytes = 1ULL << 30,
			 .max_incident_bytes = 256 << 20 },
	};
	const struct option_spec options[] = {
		PID_OPTION(&plan),
		SCOPE_OPTIONS(&plan),
		{ 'F', "frequency", "HZ", "CPU samples per second (default 19)", read_number,
		  &plan.recorder.sample_hz, 1, MAX_SAMPLE_HZ },
		TASKS_OPTION(&plan),
		HOOK_OPTIONS(&plan),
		NATIVE_OPTIONS(&plan.recorder),
		{ 0, "dir", "DIR", "write a capture there at each interval", read_text,
		  &agent.dir.path },
		{ 0, "interval", "TIME", "the length of each profile (default 15s)", read_interval,
		  &agent.interval_ns },
		{ 0, "keep", "TIME", "delete older captures (default 24h)", read_duration,
		  &agent.dir.keep_ns },
		{ 0, "max-size", "SIZE", "delete the oldest captures beyond it (default 1G)",
		  read_size, &agent.dir.max_bytes },
		{ 0, "label", "K=V", "put it on every process; may be repeated", read_labels,
		  &agent },
		{ 0, "push", "URL", "send each profile to this server", read_text,
		  &agent.push_url },
		{ 0, "push-format", "pyroscope|otlp", "the server's protocol (default pyroscope)",
		  read_push_format, &agent.push_format },
		{ 0, "push-auth-file", "FILE", "has USER:PASSWORD or a token for that server",
		  read_text, &agent.push_auth_path },
		{ 0, "tenant", "ID", "the tenant on that server", read_text, &agent.tenant },
		{ 0, "listen", "ADDR", "serve HTTP at HOST:PORT, or at a socket's path",
		  read_address, &agent.listen_address },
		{ 0, "token-file", "FILE", "has the token for profiles and captures over HTTP",
		  read_text, &agent.token_path },
		{ 0, "no-auth", NULL, "serve profiles to whoever can connect", read_flag,
		  &agent.needs_no_auth },
		{ 0, "socket", "PATH", "where capture asks (default " CONTROL_SYSTEM_PATH ")",
		  read_text, &agent.socket_path },
		{ 0, "no-socket", NULL, "have no such socket", read_flag, &agent.needs_no_socket },
		{ 0, "history", "TIME", "how far back a capture can go (default 60s; 0 for off)",
		  read_duration_or_zero, &flight->history_ns },
		HISTORY_SIZE_OPTION(flight),
		TRIGGER_OPTIONS(flight),
		{ 0, "cooldown", "TIME", "between a rule's incidents in a service (default 60s)",
		  read_duration_or_zero, &flight->cooldown_ns },
		{ 0, "max-incident-size", "SIZE",
		  "delete the oldest incidents beyond it (default 256M)", read_size,
		  &agent.dir.max_incident_bytes },
		{ 0, "on-incident", "PROGRAM", "run it with each incident's path", read_text,
		  &agent.on_incident },
		MAX_STACKS_OPTION(&plan),
		MAX_THREADS_OPTION(&plan),
		{ 0 },
	};
	const struct command_spec command = { usage, examples, options, .takes_command = true };
	struct operands words;
	struct failure failure;

	plan.recorder.sample_hz = AGENT_SAMPLE_HZ;
	plan.recorder.runs_for_long = true;
	*flight = (struct flight_options)FLIGHT_UNSETTLED_OPTIONS;

	int status = option_variables_read(&command, argv, &failure)
			     ? options_read(&command, argc, argv, &words)
			     : say_wrong_usage(argv[0], &failure);

	if (status == OPTIONS_READ)
		status = settle_and_run(argv[0], &plan, &agent, &words);
	free_labels(&agent);
	free(plan.pids.pids.items);
	return status;
}

int command_agent_on_incident(int argc, char **argv)
{
	struct failure failure;

	if (argc == 3)
		notifier_become_program(argv + 1, &failure);
	else
		failure_set(&failure, NOTIFIER_COMMAND
			    " is only for the agent to run. See 'pitviper agent --help'.");
	return say_failure(&failure);
}

int command_agent_network(int argc, char **argv)
{
	struct failure failure;

	return network_run(&failure) ? STATUS_DONE : say_failure(&failure);
}
