/* The socket that HTTP is served on. The agent holds it, so it outlasts the network half. */
#pragma once

#include "util/failure.h"

struct listener {
	int fd;			 /* -1 for none */
	const char *socket_path; /* NULL for TCP */
	char address[128];	 /* with the port that was chosen */
};

/* HOST:PORT, [IPV6]:PORT, :PORT for every interface, or a path with a / in it. */
bool listener_check_address(const char *address);
bool listener_open(struct listener *listener, const char *address, struct failure *failure);
void listener_close(struct listener *listener);
