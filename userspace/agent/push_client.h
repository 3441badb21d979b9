/* Sends one request at a time, and judges the answer. The only user of libcurl's transfers. */
#pragma once

#include "agent/push_endpoint.h"

enum push_outcome {
	PUSH_ACCEPTED,
	PUSH_FAILED,	  /* and may work later */
	PUSH_TURNED_AWAY, /* as all will be, until the URL, the secret or the server is mended */
	PUSH_REJECTED,	  /* for good */
};

struct push_answer {
	enum push_outcome outcome;
	uint64_t retry_after_ns;
	struct failure failure; /* why, and what to do */
};

struct push_client;

/* The endpoint must outlive it. */
struct push_client *push_client_new(const struct push_endpoint *endpoint);
void push_client_free(struct push_client *client);
/* It gives up at the deadline, which another thread may bring forward before a wake. */
struct push_answer push_client_send(struct push_client *client, const uint8_t *bytes, size_t size,
				    const _Atomic uint64_t *deadline_ns);
/* Returns early for a wake, even one that came before it. */
void push_client_sleep(struct push_client *client, uint64_t until_ns);
/* For any thread. */
void push_client_wake(struct push_client *client);
