#include "agent/listener.h"

#include "agent/listener_error.h"
#include "agent/listener_tcp.h"
#include "target/invoker.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 64

bool listener_check_address(const char *address)
{
	const char *colon = strrchr(address, ':');

	if (strchr(address, '/'))
		return !strstr(address, "://") &&
		       strlen(address) < sizeof((struct sockaddr_un){ 0 }.sun_path);
	return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
	       strtoul(colon + 1, NULL, 10) <= UINT16_MAX;
}

/* One that an agent left when it was killed. */
static bool is_stale_socket(const struct sockaddr_un *name)
{
	struct stat status;

	if (lstat(name->sun_path, &status) || !S_ISSOCK(status.st_mode))
		return false;

	int fd = socket(AF_UNIX, LISTENER_SOCKET_FLAGS, 0);
	bool is_stale =
		connect(fd, (const struct sockaddr *)name, sizeof(*name)) && errno == ECONNREFUSED;

	close(fd);
	return is_stale;
}

static uint64_t inode_at(const char *path)
{
	struct stat status;

	return lstat(path, &status) ? 0 : status.st_ino;
}

static bool bind_path(struct listener *listener, const char *path, struct failure *failure)
{
	struct sockaddr_un name = { AF_UNIX };
	struct invoker invoker = invoker_find();

	if ((size_t)snprintf(name.sun_path, sizeof(name.sun_path), "%s", path) >=
	    sizeof(name.sun_path))
		return fail(failure,
			    "can't listen on %s: a socket's path must be under %zu bytes. Give %s "
			    "a shorter one.",
			    path, sizeof(name.sun_path), listener->option);
	snprintf(listener->address, sizeof(listener->address), "%s", path);
	if (is_stale_socket(&name))
		unlink(path);
	listener->fd = socket(AF_UNIX, LISTENER_SOCKET_FLAGS, 0);
	/* The file gets the socket's mode, so it is never open to others. */
	if (listener->fd < 0 || fchmod(listener->fd, 0600) ||
	    bind(listener->fd, (const struct sockaddr *)&name, sizeof(name)))
		return listener_explain(listener, path, failure);
	listener->socket_path = path;
	listener->socket_inode = inode_at(path);
	return !invoker.via_sudo || !lchown(path, invoker.uid, invoker.gid) || errno == EPERM ||
	       listener_explain(listener, path, failure);
}

static bool start(struct listener *listener, bool is_bound, const char *address,
		  struct failure *failure)
{
	if (is_bound &&
	    (!listen(listener->fd, BACKLOG) || listener_explain(listener, address, failure)))
		return true;
	listener_close(listener);
	return false;
}

bool listener_open_path(struct listener *listener, const char *path, const char *option,
			struct failure *failure)
{
	*listener = (struct listener){ .fd = -1, .option = option };
	return start(listener, bind_path(listener, path, failure), path, failure);
}

bool listener_open(struct listener *listener, const char *address, struct failure *failure)
{
	if (strchr(address, '/'))
		return listener_open_path(listener, address, "--listen", failure);
	*listener = (struct listener){ .fd = -1, .option = "--listen" };
	return start(listener, listener_bind_port(listener, address, failure), address, failure);
}

void listener_close(struct listener *listener)
{
	/* If somebody has removed it, another agent may have the path by now. */
	if (listener->socket_path && inode_at(listener->socket_path) == listener->socket_inode)
		unlink(listener->socket_path);
	if (listener->fd >= 0)
		close(listener->fd);
	*listener = (struct listener){ .fd = -1 };
}
