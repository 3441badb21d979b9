#include "agent/network.h"

#include "agent/http.h"
#include "agent/privileges.h"
#include "agent/push.h"
#include "util/duration.h"
#include "util/say.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The agent says when to stop, since its last profile comes after the signal. */
static void leave_agent(bool serves_http)
{
	int null_fd = open("/dev/null", O_RDWR);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	closefrom((serves_http ? NETWORK_LISTENER_FD : NETWORK_CHANNEL_FD) + 1);
	/* With no controlling terminal, it can't type into root's. */
	setsid();
	prctl(PR_SET_NAME, "pitviper-net");
}

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

static bool prepare(const struct network_settings *settings, struct pusher **out_pusher,
		    struct failure *failure)
{
	struct identity identity = privileges_choose_identity();
	struct push_options push = {
		.url = settings->push_url,
		.auth_path = or_null(settings->push_auth_path),
		.tenant = or_null(settings->tenant),
		.spool_path = or_null(settings->spool_path),
		.format = settings->push_format,
	};

	if (*push.url && !(*out_pusher = push_prepare(&push, identity.uid, identity.gid, failure)))
		return false;
	if (!privileges_drop(identity, failure))
		return false;
	if (!identity.uid && !settings->is_restart)
		say("warning: the network half has no capabilities, but is still user 0. With "
		    "CAP_SETUID and CAP_SETGID, the agent would run it as nobody.");
	/* A change of user clears it. If the agent is gone already, the channel's end shows. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return true;
}

static void push_interval(struct pusher *pusher, const void *bytes, size_t size)
{
	struct profile *profile = channel_unpack(bytes, size);

	if (profile) {
		push_add(pusher, profile);
		profile_free(profile);
	}
}

static void take_messages(struct inbox *inbox, struct pusher *pusher)
{
	struct message_header header;

	for (void *bytes; (bytes = channel_receive(&header)); free(bytes)) {
		if (header.type == MESSAGE_INTERVAL)
			push_interval(pusher, bytes, header.size);
		else if (header.type == MESSAGE_PIECE)
			inbox_put_piece(inbox, &header, bytes);
		else if (header.type == MESSAGE_STATUS)
			inbox_put_status(inbox, &header, bytes);
		else if (header.type == MESSAGE_CAPTURE_ANSWER)
			inbox_put_capture_answer(inbox, &header, bytes);
	}
}

static bool serve(const struct network_settings *settings, struct failure *failure)
{
	struct http_options parts = { settings, inbox_new() };
	struct http_server *server = NULL;

	leave_agent(settings->serves_http);

	bool is_ready = prepare(settings, &parts.pusher, failure);

	if (is_ready && parts.pusher)
		push_start(parts.pusher);
	if (is_ready && settings->serves_http)
		is_ready = (server = http_start(&parts, failure)) != NULL;
	if (is_ready) {
		channel_ask(REQUEST_READY);
		take_messages(parts.inbox, parts.pusher);
	}
	inbox_close(parts.inbox);
	if (server)
		http_stop(server);
	push_stop(parts.pusher, is_ready ? monotonic_ns() + NETWORK_STOP_NS : 0);
	inbox_free(parts.inbox);
	return is_ready;
}

bool network_run(struct failure *failure)
{
	struct message_header header;
	struct network_settings *settings = channel_receive(&header);
	bool has_worked =
		settings && header.type == MESSAGE_SETTINGS && header.size == sizeof(*settings)
			? serve(settings, failure)
			: fail(failure, NETWORK_COMMAND " is only for the agent to run. See "
							"'pitviper agent --help'.");

	free(settings);
	return has_worked;
}
