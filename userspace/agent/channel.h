/*
 * What the agent and its network half say to each other, over a stream socket. The agent sends
 * messages. All that comes back is single bytes, so the privileged side has nothing to parse.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The network half is the same program, run as this command with these descriptors. */
#define NETWORK_COMMAND "agent-network"
#define NETWORK_CHANNEL_FD 3
#define NETWORK_LISTENER_FD 4
#define TOKEN_MAX_BYTES 4096
/* For the last pushes. */
#define NETWORK_STOP_NS (5 * NS_PER_S)

enum message_type {
	MESSAGE_SETTINGS, /* the first, and only once */
	MESSAGE_PIECE,	  /* a capture of the time since the last cut, while cuts are wanted */
	MESSAGE_INTERVAL, /* a capture of a whole interval, to push */
	MESSAGE_STATUS,	  /* problems, warnings and metrics: three texts that end in NUL */
};

struct message_header {
	uint64_t type;
	uint64_t size;
	uint64_t made_ns; /* on monotonic_ns(). It answers whatever was asked before that */
};

enum channel_request {
	REQUEST_READY = 'R',
	REQUEST_STATUS = 'S',
	REQUEST_CUT = 'C',
};

/* An empty text is a setting that wasn't given. */
struct network_settings {
	char push_url[PATH_MAX];
	char push_auth_path[PATH_MAX];
	char tenant[PATH_MAX];
	char spool_path[PATH_MAX];
	char token[TOKEN_MAX_BYTES + 1];
	bool serves_http;
	bool is_restart;
};
