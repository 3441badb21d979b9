#include "agent/agent.h"

#include "analysis/scaling.h"
#include "agent/control.h"
#include "agent/incidents.h"
#include "agent/listener.h"
#include "agent/manual.h"
#include "agent/status.h"
#include "util/duration.h"
#include "util/say.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DISK_PATIENCE_NS (10 * NS_PER_S)
/* Each cut costs a profile, so the network half gets no more than this allows. */
#define ASKED_CUT_PAUSE_NS (250 * NS_PER_MS)
#define REFUSAL_LOG_PAUSE_NS NS_PER_S

struct agent {
	const struct agent_options *options;
	struct recorder *recorder;
	struct capture_writer *writer; /* NULL without --dir */
	struct notifier *notifier;     /* the writer's; NULL without --on-incident */
	struct network_link *link;     /* NULL without --push and --listen */
	struct control *control;       /* NULL without a socket */
	struct listener listener;
	struct totals *totals;
	int epoll_fd;
	struct profile *open_interval; /* its pieces so far, or NULL */
	struct stamp stamp;
	struct incidents incidents;
	struct manual_captures manual;
	struct say_topic signal_refusals;
	uint64_t interval_end_ns;
	uint64_t asked_cut_ns; /* UINT64_MAX when none is wanted */
	uint64_t last_asked_cut_ns;
	uint64_t last_cut_ns;
};

static bool copy_setting(char setting[PATH_MAX], const char *option, const char *text,
			 struct failure *failure)
{
	return snprintf(setting, PATH_MAX, "%s", text ? text : "") < PATH_MAX ||
	       fail(failure, "the value of %s is too long. Keep it under %d bytes.", option,
		    PATH_MAX);
}

static bool start_network(struct agent *agent, struct failure *failure)
{
	const struct agent_options *options = agent->options;
	struct network_settings settings = { .push_format = options->push_format,
					     .serves_http = options->listen_address };
	char *spool_path =
		options->dir.path ? alloc_format("%s/pitviper-spool", options->dir.path) : NULL;
	bool is_set = copy_setting(settings.push_url, "--push", options->push_url, failure) &&
		      copy_setting(settings.push_auth_path, "--push-auth-file",
				   options->push_auth_path, failure) &&
		      copy_setting(settings.tenant, "--tenant", options->tenant, failure) &&
		      copy_setting(settings.spool_path, "--dir", spool_path, failure);

	free(spool_path);
	if (!is_set ||
	    (options->token_path && !token_read(&settings.token, options->token_path, failure)) ||
	    (settings.serves_http &&
	     !listener_open(&agent->listener, options->listen_address, failure)))
		return false;
	/* A socket's file is private already. */
	settings.needs_token =
		options->token_path || (!options->needs_no_auth && !agent->listener.socket_path);
	/* If it were ignored, the network half's pid could be reused before the agent knew. */
	signal(SIGCHLD, SIG_DFL);
	agent->link = network_link_start(&settings, agent->listener.fd, agent->epoll_fd, failure);
	return agent->link;
}

static bool open_folder(struct agent *agent, struct failure *failure)
{
	const struct agent_options *options = agent->options;

	if (options->on_incident &&
	    !(agent->notifier = notifier_new(options->on_incident, options->dir.path, failure)))
		return false;
	agent->writer =
		capture_writer_new(&options->dir, agent->notifier, options->interval_ns, failure);
	if (!agent->writer && agent->notifier)
		notifier_stop(agent->notifier);
	return agent->writer;
}

/* An agent that has other work, and didn't ask for the socket, can do without it. */
static bool open_control(struct agent *agent, struct failure *failure)
{
	const struct agent_options *options = agent->options;

	if (options->needs_no_socket ||
	    (agent->control = control_open(options->socket_path, agent->epoll_fd, failure)))
		return true;
	if (options->socket_path || !agent_has_output(options))
		return false;
	say("warning: 'pitviper capture' won't reach this agent: %s", failure->text);
	return true;
}

static bool open_outputs(struct agent *agent, struct failure *failure)
{
	const struct agent_options *options = agent->options;

	if (agent->epoll_fd < 0)
		return fail(failure, "can't wait for events: %s. Check the limit on files.",
			    strerror(errno));
	if (options->dir.path && !open_folder(agent, failure))
		return false;
	if ((options->push_url || options->listen_address) && !start_network(agent, failure))
		return false;
	return open_control(agent, failure);
}

struct agent *agent_new(const struct agent_options *options, struct failure *failure)
{
	struct agent *agent = alloc_zeroed(1, sizeof(*agent));

	*agent = (struct agent){
		.options = options,
		.listener.fd = -1,
		.totals = totals_new(),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.stamp = stamp_make(options),
		.asked_cut_ns = UINT64_MAX,
	};
	if (!open_outputs(agent, failure)) {
		agent_end(agent);
		return NULL;
	}
	return agent;
}

static void log_note(const char *note)
{
	say("warning: %s", note);
}

static void begin_control(struct agent *agent)
{
	uint64_t history_ns = agent->options->flight->history_ns;

	control_begin(agent->control, agent->recorder, &agent->stamp, history_ns);
	if (history_ns)
		say("keeping the last %s for 'pitviper capture', at %s",
		    duration_format(history_ns).text, control_address(agent->control));
}

/* The agent that had the default socket may have gone, as in a rolling update. */
static void retry_control(struct agent *agent)
{
	struct failure said_before;

	if (!agent->control && !agent->options->needs_no_socket &&
	    (agent->control = control_open(NULL, agent->epoll_fd, &said_before)))
		begin_control(agent);
}

bool agent_begin(struct agent *agent, struct recorder *recorder, int signal_fd,
		 struct failure *failure)
{
	uint64_t history_ns = agent->options->flight->history_ns;

	if (epoll_ctl(agent->epoll_fd, EPOLL_CTL_ADD, signal_fd, &(struct epoll_event){ EPOLLIN }))
		return fail(failure, "can't wait for signals: %s.", strerror(errno));
	if (agent->writer && !capture_writer_start(agent->writer, failure))
		return false;
	agent->recorder = recorder;
	agent->interval_end_ns = monotonic_ns() - recorder_progress(recorder).elapsed_ns +
				 agent->options->interval_ns;
	recorder_watch_notes(recorder, log_note);
	agent->incidents = (struct incidents){ &agent->options->flight->triggers, recorder,
					       &agent->stamp, agent->writer };
	incidents_begin(&agent->incidents);
	agent->manual =
		(struct manual_captures){ recorder, &agent->stamp, agent->writer, history_ns };
	if (agent->control)
		begin_control(agent);
	if (agent->listener.fd >= 0)
		say("listening on %s", agent->listener.address);
	say("the agent is ready, and closes a profile every %s.",
	    duration_format(agent->options->interval_ns).text);
	return true;
}

uint64_t agent_due_ns(const struct agent *agent)
{
	uint64_t due_ns = min_u64(agent->interval_end_ns, agent->asked_cut_ns);

	if (agent->link)
		due_ns = min_u64(due_ns, network_link_due_ns(agent->link));
	if (agent->control)
		due_ns = min_u64(due_ns, control_due_ns(agent->control));
	return min_u64(due_ns, manual_due_ns(&agent->manual));
}

int agent_fd(const struct agent *agent)
{
	return agent->epoll_fd;
}

static void send_profile(struct agent *agent, struct message_header header,
			 const struct profile *profile)
{
	void *bytes = channel_pack(profile, &header.size);

	network_link_send(agent->link, header, bytes);
	free(bytes);
}

/* Any cut will do for a client that asked for one. */
static void send_piece(struct agent *agent, const struct profile *piece, uint64_t cut_ns)
{
	send_profile(agent, (struct message_header){ MESSAGE_PIECE, 0, cut_ns, agent->last_cut_ns },
		     piece);
	agent->last_cut_ns = cut_ns;
	if (agent->asked_cut_ns != UINT64_MAX)
		agent->last_asked_cut_ns = cut_ns;
	agent->asked_cut_ns = UINT64_MAX;
}

static bool may_have_client(const struct agent *agent, uint64_t now_ns)
{
	return agent->asked_cut_ns != UINT64_MAX ||
	       (agent->last_asked_cut_ns && now_ns - agent->last_asked_cut_ns < 2 * PROFILE_MAX_NS);
}

/* An interval is one piece, unless a client has asked for cuts in it. */
static void close_piece(struct agent *agent, bool is_last)
{
	uint64_t now_ns = monotonic_ns();
	struct profile *piece =
		is_last ? recorder_finish(agent->recorder) : recorder_close_window(agent->recorder);

	if (agent->open_interval)
		profile_append(agent->open_interval, piece);
	if (!is_last && may_have_client(agent, now_ns)) {
		struct profile *stamped = profile_new();

		profile_append(stamped, piece);
		stamp_apply(&agent->stamp, stamped);
		send_piece(agent, stamped, now_ns);
		profile_free(stamped);
	}
	if (agent->open_interval)
		profile_free(piece);
	else
		agent->open_interval = piece;
}

static void close_interval(struct agent *agent, bool is_last)
{
	uint64_t now_ns = monotonic_ns(), before_unix_ns = unix_ns();

	close_piece(agent, is_last);

	struct profile *interval = agent->open_interval;

	agent->open_interval = NULL;
	stamp_follow_clock(&agent->stamp, interval, before_unix_ns);
	stamp_apply(&agent->stamp, interval);
	if (agent->writer)
		capture_writer_add(agent->writer,
				   (struct capture_id){ interval->start_unix_ns / NS_PER_MS },
				   interval);
	if (agent->options->push_url)
		send_profile(agent, (struct message_header){ MESSAGE_INTERVAL }, interval);
	if (agent->options->listen_address) {
		scaling_apply_to_all(interval);
		totals_add(agent->totals, interval, now_ns);
	}
	profile_free(interval);
}

static void send_status(struct agent *agent)
{
	struct status_sources sources = { agent->recorder,
					  agent->totals,
					  agent->writer,
					  agent->link,
					  &agent->options->flight->triggers,
					  agent->notifier };
	struct message_header header = { MESSAGE_STATUS, .made_ns = monotonic_ns() };
	struct status *status = status_build(&sources, &header.size);

	if (status)
		network_link_send(agent->link, header, status);
	free(status);
}

static void answer_post(struct agent *agent, const struct capture_ask *ask)
{
	struct capture_answer answer = manual_ask(&agent->manual, ask->request, "a POST");
	struct message_header header = { MESSAGE_CAPTURE_ANSWER, sizeof(answer), monotonic_ns(),
					 ask->asked_ns };

	network_link_send(agent->link, header, &answer);
}

void agent_capture_history(struct agent *agent)
{
	struct capture_answer answer = manual_ask(
		&agent->manual, (struct capture_request){ REQUEST_ALL_HISTORY }, "SIGUSR1");

	if (answer.outcome != CAPTURE_GRANTED)
		say_with_pause(&agent->signal_refusals, REFUSAL_LOG_PAUSE_NS,
			       "warning: SIGUSR1 gets no capture: %s", answer.words.text);
}

static void serve_network(struct agent *agent)
{
	struct network_requests requests = network_link_serve(agent->link);

	if (!agent->options->listen_address)
		return;
	if (requests.wants_status)
		send_status(agent);
	if (requests.wants_capture)
		answer_post(agent, &requests.capture);
	if (requests.wants_cut)
		agent->asked_cut_ns = agent->last_asked_cut_ns + ASKED_CUT_PAUSE_NS;
}

void agent_work(struct agent *agent)
{
	uint64_t interval_ns = agent->options->interval_ns;

	incidents_work(&agent->incidents);
	if (agent->link)
		serve_network(agent);
	if (agent->control)
		control_work(agent->control);
	manual_save(&agent->manual, false);

	uint64_t now_ns = monotonic_ns();

	if (now_ns < agent->interval_end_ns) {
		if (now_ns >= agent->asked_cut_ns)
			close_piece(agent, false);
		return;
	}
	close_interval(agent, false);
	retry_control(agent);
	/* After a stall, the next one is not made short to catch up. */
	agent->interval_end_ns +=
		((monotonic_ns() - agent->interval_end_ns + interval_ns / 2) / interval_ns + 1) *
		interval_ns;
}

bool agent_end(struct agent *agent)
{
	if (agent->recorder) {
		incidents_end(&agent->incidents);
		manual_save(&agent->manual, true);
		if (agent->control)
			control_end(agent->control);
		close_interval(agent, true);
	}
	if (agent->control)
		control_close(agent->control);

	bool is_saved = !agent->writer || capture_writer_stop(agent->writer, DISK_PATIENCE_NS);

	if (agent->link)
		network_link_stop(agent->link);
	if (agent->epoll_fd >= 0)
		close(agent->epoll_fd);
	listener_close(&agent->listener);
	totals_free(agent->totals);
	stamp_free(&agent->stamp);
	free(agent);
	return is_saved;
}
