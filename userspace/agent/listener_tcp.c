#include "agent/listener_tcp.h"

#include "agent/listener_error.h"
#include "util/alloc.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int bind_to(const struct addrinfo *choice)
{
	int fd = socket(choice->ai_family, LISTENER_SOCKET_FLAGS, 0);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (choice->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (!bind(fd, choice->ai_addr, choice->ai_addrlen))
		return fd;

	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

static void spell_address(struct listener *listener)
{
	struct sockaddr_storage name = { 0 };
	socklen_t name_sz = sizeof(name);
	char host[96] = "", port[8] = "";

	getsockname(listener->fd, (struct sockaddr *)&name, &name_sz);
	getnameinfo((struct sockaddr *)&name, name_sz, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(listener->address, sizeof(listener->address),
		 name.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static bool bind_host(struct listener *listener, const char *host, const char *address,
		      struct failure *failure)
{
	struct addrinfo hints = { AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, *choices;
	int error = getaddrinfo(host, strrchr(address, ':') + 1, &hints, &choices);

	if (error)
		return fail(failure,
			    "can't listen on %s: %s. Give one of this machine's addresses.",
			    address, gai_strerror(error));
	for (const struct addrinfo *at = choices; at && listener->fd < 0; at = at->ai_next)
		listener->fd = bind_to(at);
	if (listener->fd < 0)
		listener_explain(listener, address, failure);
	else
		spell_address(listener);
	freeaddrinfo(choices);
	return listener->fd >= 0;
}

bool listener_bind_port(struct listener *listener, const char *address, struct failure *failure)
{
	int host_sz = (int)(strrchr(address, ':') - address);

	/* IPv6's wildcard takes IPv4 too, but a kernel may lack it. */
	if (!host_sz)
		return bind_host(listener, "::", address, failure) ||
		       bind_host(listener, "0.0.0.0", address, failure);

	int bracket_sz = address[0] == '[' && address[host_sz - 1] == ']';
	char *host = alloc_format("%.*s", host_sz - 2 * bracket_sz, address + bracket_sz);
	bool is_bound = bind_host(listener, host, address, failure);

	free(host);
	return is_bound;
}
