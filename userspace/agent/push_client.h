/* Sends requests, several at a time, and judges the answers. The only user of libcurl's transfers.
 */
#pragma once

#include "agent/push_endpoint.h"

/* Pyroscope answers after up to 500 ms, so this many carry 1,900 requests in 15 s. */
#define PUSH_MAX_OPEN_REQUESTS 64

enum push_outcome {
	PUSH_ACCEPTED,
	PUSH_FAILED,	  /* and may work later */
	PUSH_TURNED_AWAY, /* as all will be, until the URL, the secret or the server is mended */
	PUSH_REJECTED,	  /* for good */
};

struct push_answer {
	uint64_t id;
	uint64_t started_ns;
	enum push_outcome outcome;
	uint64_t retry_after_ns;
	struct failure failure; /* why, and what to do */
};

struct push_client;

/* The endpoint must outlive it. */
struct push_client *push_client_new(const struct push_endpoint *endpoint);
void push_client_free(struct push_client *client);
/* Copies the bytes. The answer has this id. */
void push_client_start(struct push_client *client, uint64_t id, const uint8_t *bytes, size_t size);
/* Does what the open requests need. Returns false if none has ended. */
bool push_client_take_answer(struct push_client *client, struct push_answer *out);
/* Ends an open request as failed. Returns false if there is none. */
bool push_client_give_up(struct push_client *client, struct push_answer *out);
/* Returns early when a request needs work, or for a wake, even one that came before it. */
void push_client_sleep(struct push_client *client, uint64_t until_ns);
/* For any thread. */
void push_client_wake(struct push_client *client);
