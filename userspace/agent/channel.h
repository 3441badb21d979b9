/*
 * What the agent and its network half say to each other, over a stream socket. The agent sends
 * messages. All that comes back is single bytes, and three numbers after one of them, so the
 * privileged side has next to nothing to parse.
 */
#pragma once

#include "agent/own_cost.h"
#include "agent/push_format.h"
#include "agent/request.h"
#include "agent/token.h"
#include "portable.h"
#include "profile/profile.h"

#include <limits.h>

/* The network half is the same program, run as this command with these descriptors. */
#define NETWORK_COMMAND "agent-network"
#define NETWORK_CHANNEL_FD 3
#define NETWORK_LISTENER_FD 4
/* For the last pushes. */
#define NETWORK_STOP_NS (5 * NS_PER_S)
/* The longest that a client may ask for. */
#define PROFILE_MAX_NS (300 * NS_PER_S)

enum message_type {
	MESSAGE_SETTINGS, /* the first, and only once */
	MESSAGE_PIECE,	  /* a profile from one cut to the next, while cuts are being asked for */
	MESSAGE_INTERVAL, /* a profile of a whole interval, to push */
	MESSAGE_STATUS,
	MESSAGE_CAPTURE_ANSWER, /* its since_ns is the asked_ns of what it answers */
};

/* Times are on monotonic_ns(). */
struct message_header {
	uint64_t type;
	uint64_t size;
	uint64_t made_ns;  /* it answers whatever was asked before that */
	uint64_t since_ns; /* of a piece: made_ns of the one before, so that a gap shows */
};

enum channel_request {
	REQUEST_READY = 'R',
	REQUEST_STATUS = 'S',
	REQUEST_CUT = 'C',
	REQUEST_CAPTURE = 'P', /* a struct capture_ask follows */
};

struct capture_ask {
	uint64_t asked_ns; /* the agent only hands it back */
	struct capture_request request;
};

enum capture_outcome {
	CAPTURE_GRANTED,
	CAPTURE_INVALID,
	CAPTURE_UNAVAILABLE, /* with the agent's options */
	CAPTURE_TOO_OFTEN,
};

struct capture_answer {
	enum capture_outcome outcome;
	struct failure words; /* what will be written, or why nothing will */
};

/* An empty text is a setting that wasn't given. */
struct network_settings {
	char push_url[PATH_MAX];
	char push_auth_path[PATH_MAX];
	char tenant[PATH_MAX];
	char spool_path[PATH_MAX];
	enum push_format push_format;
	struct token token;
	bool needs_token;
	bool serves_http;
	bool is_restart;
};

struct status {
	struct own_cost cost;
	uint64_t is_healthy;
	uint64_t metrics_offset;
	char text[]; /* the lines of /healthz, then the metrics, then a NUL */
};

/* These return something for the caller to free. */
void *channel_pack(const struct profile *profile, size_t *out_sz);
struct profile *channel_unpack(const void *bytes, size_t size);

/* For the network half. */
/* Returns its bytes for the caller to free, or NULL once the agent has no more to say. */
void *channel_receive(struct message_header *header);
void channel_ask(enum channel_request request);
void channel_ask_capture(const struct capture_ask *ask);
