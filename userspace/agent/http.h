/* The agent's routes, served from threads of their own. */
#pragma once

#include "agent/inbox.h"

struct http_server;
struct pusher;

struct http_options {
	const struct network_settings *settings;
	struct inbox *inbox;
	struct pusher *pusher; /* may be NULL */
};

struct http_server *http_start(const struct http_options *options, struct failure *failure);
void http_stop(struct http_server *server);
