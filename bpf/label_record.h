/* What is known of a sample or a wait beside its stack. Time is counted under the record's id. */
#pragma once

#include "walk/records.h"

/* A method, the prefixes of mounts, and a route. Or no method, and a name. */
#define ENDPOINT_TEXT_CNT 6

enum endpoint_kind {
	ENDPOINT_NONE,
	ENDPOINT_UNROUTED, /* in a request whose route is not known */
	ENDPOINT_MOUNT,	   /* in something that takes every path under a prefix */
	/* From here on, the search is over. */
	ENDPOINT_ROUTE,
	ENDPOINT_DJANGO_ROUTE,
	ENDPOINT_NAME,
};

struct endpoint {
	__u64 kind;
	__u64 text_ids[ENDPOINT_TEXT_CNT]; /* 0 for none. Texts travel as names of functions */
};

enum peer_kind {
	PEER_NONE,
	PEER_IPV4,
	PEER_IPV6,
	PEER_UNIX,
	PEER_FILE, /* the names in its path, last first, each ended by a NUL */
};

#define PEER_MAX_BYTES 256
#define PEER_NAME_MAX_BYTES 256

/* What a descriptor leads to. */
struct peer {
	__u8 kind;
	__u8 is_inbound; /* so it has the address that was listened on, and not the client's */
	__u16 is_cut;
	__u16 port;
	__u16 size;
	__u8 bytes[PEER_MAX_BYTES + PEER_NAME_MAX_BYTES + sizeof(__u64)];
};

struct label_record {
	__u32 type;
	__u64 id;
	__u64 stack_id;	       /* of a thread's stack, or of a RECORD_TASKS */
	__u64 holder_stack_id; /* of the thread that had the lock or the GIL, or 0 */
	struct endpoint endpoint;
	struct peer peer;
};

SHARED_INLINE void labels_clear(struct label_record *labels)
{
	labels->holder_stack_id = 0;
	labels->endpoint.kind = ENDPOINT_NONE;
	labels->peer.kind = PEER_NONE;
}

SHARED_INLINE bool labels_are_empty(const struct label_record *labels)
{
	return !(labels->holder_stack_id | labels->endpoint.kind | labels->peer.kind);
}

SHARED_INLINE __u64 label_record_size(const struct label_record *labels)
{
	return __builtin_offsetof(struct label_record, peer.bytes) +
	       bounded(labels->peer.kind ? labels->peer.size : 0, sizeof(labels->peer.bytes));
}

/* A peer's bytes are followed by zeros, up to a whole word. */
SHARED_INLINE void labels_identify(struct label_record *labels, __u64 stack_id)
{
	const struct peer *peer = &labels->peer;
	__u64 id = hash_pair(stack_id + labels->endpoint.kind, labels->holder_stack_id);

	for (int i = 0; i < ENDPOINT_TEXT_CNT && labels->endpoint.kind; i++)
		id = hash_step(id, labels->endpoint.text_ids[i]);
	if (peer->kind)
		id = hash_step(id, load_u64(&peer->kind));
	for (__u64 at = 0;
	     peer->kind && at + sizeof(id) <= sizeof(peer->bytes) && at < read_once(peer->size);
	     at += sizeof(id))
		id = hash_step(id, load_u64(peer->bytes + at));
	labels->type = RECORD_LABELS;
	labels->stack_id = stack_id;
	labels->id = id | 1;
}

/* The last CPU sample of a process's thread that had the GIL. */
struct gil_sample {
	__u64 stack_id;
	__u64 thread_id;
	__u64 at_ns;
};

/* Who had what a thread waited for. See holders.bpf.c. */
struct thread_holders {
	__u64 lock_left_ns; /* names the wait that lock_stack_id belongs to */
	__u64 lock_stack_id;
	__u64 gil_own_stack_id;
	__u64 gil_stack_id;
	__u64 gil_chosen_ns;
};
