#include "agent/network_link.h"

#include "util/alloc.h"
#include "util/duration.h"
#include "util/say.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTBOX_MAX_BYTES (8U << 20)
#define OUTBOX_MAX_MESSAGES 256
#define START_PATIENCE_NS (30 * NS_PER_S)
/* However much the network half asks, it is heard only this often. */
#define HEARING_PAUSE_NS (20 * NS_PER_MS)
#define RESTART_MIN_DELAY_NS (100 * NS_PER_MS)
#define RESTART_MAX_DELAY_NS (60 * NS_PER_S)

struct message {
	struct message_header header;
	uint8_t bytes[];
};

struct network_link {
	struct network_settings settings;
	char **environment; /* as it was before the secret was taken out */
	int listener_fd;
	int epoll_fd;
	int fd;	   /* -1 while there is no network half */
	pid_t pid; /* 0 once it is reaped */
	uint32_t watched_events;
	uint64_t started_ns;
	uint64_t restart_ns;
	uint64_t restart_delay_ns;
	uint64_t deaf_until_ns; /* 0 while it is heard */
	struct capture_ask ask;
	size_t ask_missing_sz; /* the bytes of it that are still to come */
	VEC(struct message *) outbox;
	size_t outbox_bytes;
	size_t first_sent_bytes;
	struct network_link_counts counts;
	struct say_topic deaths;
	struct say_topic slowness;
};

static struct message *make_message(struct message_header header, const void *bytes)
{
	struct message *message = alloc_resize(NULL, sizeof(*message) + header.size, 1);

	message->header = header;
	memcpy(message->bytes, bytes, header.size);
	return message;
}

static void remove_first(struct network_link *link)
{
	link->outbox_bytes -= link->outbox.items[0]->header.size;
	link->first_sent_bytes = 0;
	free(link->outbox.items[0]);
	memmove(link->outbox.items, link->outbox.items + 1, --link->outbox.count * sizeof(void *));
}

static void flush(struct network_link *link)
{
	while (link->fd >= 0 && link->outbox.count) {
		const struct message *first = link->outbox.items[0];
		size_t left_sz = sizeof(*first) + first->header.size - link->first_sent_bytes;
		ssize_t size = send(link->fd, (const char *)first + link->first_sent_bytes, left_sz,
				    MSG_DONTWAIT | MSG_NOSIGNAL);

		if (size < 0)
			return;
		link->first_sent_bytes += size;
		if ((size_t)size == left_sz)
			remove_first(link);
	}
}

/* It leaves the set while it is not heard, since a hang-up can't be masked. */
static void watch(struct network_link *link)
{
	struct epoll_event event = { link->outbox.count ? EPOLLIN | EPOLLOUT : EPOLLIN };

	if (link->deaf_until_ns)
		event.events = 0;
	if (link->fd < 0 || event.events == link->watched_events)
		return;
	epoll_ctl(link->epoll_fd,
		  !event.events		 ? EPOLL_CTL_DEL
		  : link->watched_events ? EPOLL_CTL_MOD
					 : EPOLL_CTL_ADD,
		  link->fd, &event);
	link->watched_events = event.events;
}

/* A new program, since a fork would keep the BPF maps and whatever was read from targets. */
static int spawn_self(struct network_link *link, int channel_fd)
{
	char *argv[] = { "pitviper", NETWORK_COMMAND, NULL };
	/* Out of the way of the numbers that they are to have. */
	int high_channel_fd = fcntl(channel_fd, F_DUPFD_CLOEXEC, NETWORK_LISTENER_FD + 1);
	int high_listener_fd = fcntl(link->listener_fd, F_DUPFD_CLOEXEC, NETWORK_LISTENER_FD + 1);
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, high_channel_fd, NETWORK_CHANNEL_FD);
	if (link->listener_fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, high_listener_fd, NETWORK_LISTENER_FD);

	int error =
		posix_spawn(&link->pid, "/proc/self/exe", &actions, NULL, argv, link->environment);

	posix_spawn_file_actions_destroy(&actions);
	close(high_channel_fd);
	if (high_listener_fd >= 0)
		close(high_listener_fd);
	return error;
}

static bool spawn(struct network_link *link, struct failure *failure)
{
	int ends[2];

	link->started_ns = monotonic_ns();
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail(failure, "can't start the network half: %s. Check the limit on files.",
			    strerror(errno));

	int error = spawn_self(link, ends[1]);

	close(ends[1]);
	if (error) {
		close(ends[0]);
		link->pid = 0;
		return fail(failure,
			    "can't start the network half: %s. Check the limit on processes.",
			    strerror(error));
	}
	link->fd = ends[0];

	struct message *settings =
		make_message((struct message_header){ MESSAGE_SETTINGS, sizeof(link->settings) },
			     &link->settings);

	/* Intervals that waited for this one go after it. */
	vec_push(&link->outbox, settings);
	memmove(link->outbox.items + 1, link->outbox.items,
		(link->outbox.count - 1) * sizeof(void *));
	link->outbox.items[0] = settings;
	link->outbox_bytes += settings->header.size;
	link->settings.is_restart = true;
	flush(link);
	watch(link);
	return true;
}

/* Without CAP_KILL the signal may be refused. The network half also ends with its socket. */
static void hang_up(struct network_link *link)
{
	if (link->fd >= 0) {
		epoll_ctl(link->epoll_fd, EPOLL_CTL_DEL, link->fd, NULL);
		close(link->fd);
	}
	if (link->pid)
		kill(link->pid, SIGKILL);
	link->fd = -1;
	link->watched_events = 0;
	link->deaf_until_ns = 0;
	link->ask_missing_sz = 0;
	link->first_sent_bytes = 0;
	if (link->outbox.count && link->outbox.items[0]->header.type == MESSAGE_SETTINGS)
		remove_first(link);
}

static void put_off_restart(struct network_link *link)
{
	uint64_t now_ns = monotonic_ns();

	link->restart_delay_ns =
		!link->restart_delay_ns || now_ns - link->started_ns > RESTART_MAX_DELAY_NS
			? RESTART_MIN_DELAY_NS
			: min_u64(2 * link->restart_delay_ns, RESTART_MAX_DELAY_NS);
	link->restart_ns = now_ns + link->restart_delay_ns;
}

static void restart(struct network_link *link)
{
	struct failure failure;
	int status = 0;

	/* Two at once would share the spool. */
	if (link->pid && !waitpid(link->pid, &status, WNOHANG)) {
		put_off_restart(link);
		return;
	}
	if (link->pid) {
		failure_set(&failure, "the network half %s %d. Starting it again.",
			    WIFSIGNALED(status) ? "was ended by signal" : "exited with status",
			    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		say_trouble(&link->deaths, "%s", failure.text);
	}
	link->pid = 0;
	if (spawn(link, &failure)) {
		link->counts.restart_cnt++;
		return;
	}
	say_trouble(&link->deaths, "%s", failure.text);
	put_off_restart(link);
}

/* Returns the size read: 0 once the network half is gone, and -1 if it has said nothing. */
static ssize_t hear(const struct network_link *link, char *bytes, size_t max_sz)
{
	ssize_t size = recv(link->fd, bytes, max_sz, MSG_DONTWAIT);

	return size < 0 && errno != EAGAIN && errno != EINTR ? 0 : size;
}

/* Returns false when the time is up. */
static bool await_socket(struct network_link *link, uint64_t end_ns)
{
	struct pollfd socket = { link->fd, link->outbox.count ? POLLIN | POLLOUT : POLLIN };
	uint64_t left_ns = excess_u64(end_ns, monotonic_ns());

	if (!left_ns)
		return false;
	poll(&socket, 1, (int)(left_ns / NS_PER_MS) + 1);
	flush(link);
	return true;
}

static bool await_ready(struct network_link *link, struct failure *failure)
{
	uint64_t end_ns = monotonic_ns() + START_PATIENCE_NS;
	ssize_t size = -1;
	char request = 0;

	while (size < 0 && await_socket(link, end_ns))
		size = hear(link, &request, 1);
	return request == REQUEST_READY ||
	       fail(failure, size ? "the network half did not start in time. Check the files that "
				    "--push-auth-file and --dir name."
				  : "the agent can't run without its network half.");
}

static void free_link(struct network_link *link)
{
	hang_up(link);
	if (link->pid)
		waitpid(link->pid, NULL, kill(link->pid, SIGKILL) ? WNOHANG : 0);
	vec_for_each(message, &link->outbox)
		free(*message);
	free(link->outbox.items);
	free(link->environment);
	free(link);
}

struct network_link *network_link_start(const struct network_settings *settings, int listener_fd,
					int epoll_fd, struct failure *failure)
{
	struct network_link *link = alloc_zeroed(1, sizeof(*link));
	size_t variable_cnt = 0;

	while (environ[variable_cnt])
		variable_cnt++;
	link->environment = alloc_copy(environ, (variable_cnt + 1) * sizeof(char *));
	link->settings = *settings;
	link->listener_fd = listener_fd;
	link->epoll_fd = epoll_fd;
	link->fd = -1;
	if (spawn(link, failure) && await_ready(link, failure))
		return link;
	free_link(link);
	return NULL;
}

void network_link_send(struct network_link *link, struct message_header header, const void *bytes)
{
	bool has_room =
		link->outbox_bytes < OUTBOX_MAX_BYTES && link->outbox.count < OUTBOX_MAX_MESSAGES;

	if (header.type == MESSAGE_INTERVAL && !has_room) {
		link->counts.dropped_cnt++;
		say_trouble(&link->slowness,
			    "profiles are being dropped: the network half isn't taking them. "
			    "Check whether it is stopped or short of CPU.");
	}
	/* Only an interval is of use to the next network half. */
	if (!has_room || (link->fd < 0 && header.type != MESSAGE_INTERVAL))
		return;
	vec_push(&link->outbox, make_message(header, bytes));
	link->outbox_bytes += header.size;
	flush(link);
	watch(link);
}

static void take_byte(struct network_link *link, char byte, struct network_requests *requests)
{
	if (link->ask_missing_sz) {
		((char *)&link->ask)[sizeof(link->ask) - link->ask_missing_sz--] = byte;
		if (!link->ask_missing_sz) {
			requests->wants_capture = true;
			requests->capture = link->ask;
		}
		return;
	}
	requests->wants_status |= byte == REQUEST_STATUS;
	requests->wants_cut |= byte == REQUEST_CUT;
	if (byte == REQUEST_CAPTURE)
		link->ask_missing_sz = sizeof(link->ask);
	if (byte == REQUEST_READY)
		if (say_end_trouble(&link->deaths))
			say("the network half is running again.");
}

struct network_requests network_link_serve(struct network_link *link)
{
	struct network_requests requests = { 0 };
	uint64_t now_ns = monotonic_ns();
	char bytes[256];

	if (link->fd < 0 && now_ns >= link->restart_ns)
		restart(link);
	if (link->fd < 0 || now_ns < link->deaf_until_ns)
		return requests;
	flush(link);

	ssize_t size = hear(link, bytes, sizeof(bytes));

	link->deaf_until_ns = size > 0 ? now_ns + HEARING_PAUSE_NS : 0;
	for (ssize_t i = 0; i < size; i++)
		take_byte(link, bytes[i], &requests);
	if (!size) {
		hang_up(link);
		put_off_restart(link);
	}
	watch(link);
	return requests;
}

uint64_t network_link_due_ns(const struct network_link *link)
{
	if (link->fd < 0)
		return link->restart_ns;
	return link->deaf_until_ns ? link->deaf_until_ns : UINT64_MAX;
}

struct network_link_counts network_link_count(const struct network_link *link)
{
	return link->counts;
}

void network_link_stop(struct network_link *link)
{
	uint64_t end_ns = monotonic_ns() + NETWORK_STOP_NS + 2 * NS_PER_S;
	bool is_told = false;
	char bytes[256];

	if (link->fd < 0 && link->outbox.count)
		restart(link);
	while (link->fd >= 0 && hear(link, bytes, sizeof(bytes))) {
		if (!link->outbox.count && !is_told)
			is_told = !shutdown(link->fd, SHUT_WR);
		if (!await_socket(link, end_ns)) {
			say("warning: the network half did not finish in time, and is being "
			    "ended.");
			break;
		}
	}
	free_link(link);
}
