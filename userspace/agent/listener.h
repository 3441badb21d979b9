/* A socket that the agent listens on. It holds HTTP's too, which so outlasts the network half. */
#pragma once

#include "util/failure.h"

#include <stdint.h>

#define LISTENER_SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

struct listener {
	int fd;			 /* -1 for none */
	const char *socket_path; /* NULL for TCP */
	uint64_t socket_inode;
	const char *option;
	char address[128]; /* with the port that was chosen */
};

/* HOST:PORT, [IPV6]:PORT, :PORT for every interface, or a path with a / in it. */
bool listener_check_address(const char *address);
bool listener_open(struct listener *listener, const char *address, struct failure *failure);
/* At a path, with or without a / in it. `option` is what messages tell the user to change. */
bool listener_open_path(struct listener *listener, const char *path, const char *option,
			struct failure *failure);
void listener_close(struct listener *listener);
