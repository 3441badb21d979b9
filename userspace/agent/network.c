#include "agent/network.h"

#include "agent/channel.h"
#include "agent/privileges.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/say.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns its bytes for the caller to free, or NULL once the agent has no more to say. */
static void *receive(struct message_header *header)
{
	if (file_read_fully(NETWORK_CHANNEL_FD, header, sizeof(*header)) != sizeof(*header))
		return NULL;

	void *bytes = alloc_resize(NULL, header->size, 1);

	if (file_read_fully(NETWORK_CHANNEL_FD, bytes, header->size) == (ssize_t)header->size)
		return bytes;
	free(bytes);
	return NULL;
}

/* The agent says when to stop, since its last profile comes after the signal. */
static void leave_agent(bool serves_http)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ };
	int null_fd = open("/dev/null", O_RDWR);

	for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
		signal(ignored[i], SIG_IGN);
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	closefrom((serves_http ? NETWORK_LISTENER_FD : NETWORK_CHANNEL_FD) + 1);
	/* With no controlling terminal, it can't type into root's. */
	setsid();
	prctl(PR_SET_NAME, "pitviper-net");
}

static bool serve(const struct network_settings *settings, struct failure *failure)
{
	struct message_header header;

	leave_agent(settings->serves_http);
	if (!privileges_drop(privileges_choose_identity(), failure))
		return false;
	/* A change of user clears it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	send(NETWORK_CHANNEL_FD, &(char){ REQUEST_READY }, 1, MSG_NOSIGNAL);
	for (void *bytes; (bytes = receive(&header));)
		free(bytes);
	return true;
}

bool network_run(struct failure *failure)
{
	struct message_header header;
	struct network_settings *settings = receive(&header);
	bool has_worked =
		settings && header.type == MESSAGE_SETTINGS && header.size == sizeof(*settings)
			? serve(settings, failure)
			: fail(failure, NETWORK_COMMAND " is only for the agent to run. See "
							"'pitviper agent --help'.");

	free(settings);
	return has_worked;
}
