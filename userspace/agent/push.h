/* Pushes profiles to Pyroscope or an OpenTelemetry collector. It logs on standard error. */
#pragma once

#include "agent/push_format.h"
#include "profile/profile.h"
#include "util/failure.h"

#include <sys/types.h>

struct push_options {
	const char *url;
	const char *auth_path;	  /* or NULL, for PITVIPER_PUSH_AUTH or no secret */
	const char *tenant;	  /* or NULL */
	const char *spool_path;	  /* or NULL, to queue in memory */
	uint64_t max_spool_bytes; /* 0 for the default */
	enum push_format format;
};

enum push_drop {
	PUSH_DROP_REJECTED,
	PUSH_DROP_RETRIES,
	PUSH_DROP_EXPIRED,
	PUSH_DROP_OVERFLOW,
	PUSH_DROP_DAMAGED,
	PUSH_DROP_CNT,
};

/* In the log and in metrics. */
extern const char *const push_drop_names[PUSH_DROP_CNT];

/* These count requests. One profile makes at least one for each clock of each series. */
struct push_counts {
	uint64_t sent_cnt;
	uint64_t failed_attempt_cnt;
	uint64_t dropped_cnt[PUSH_DROP_CNT];
	uint64_t spool_error_cnt; /* failed writes, after which the request waits in memory */
	uint64_t spooled_cnt;	  /* waiting now, on disk or in memory */
	uint64_t spooled_bytes;
	uint64_t last_success_unix_ns; /* 0 if there was none */
	bool is_failing;	       /* the latest attempt did */
	bool is_behind;		       /* more and more requests wait */
	bool awaits_disk;	       /* the spool's files are not yet as they should be */
};

struct pusher;

/*
 * Does what needs privileges, and starts no thread, so a fork may follow. The spool is made for
 * this user. It takes PITVIPER_PUSH_AUTH out of the environment. Returns NULL if it fails.
 */
struct pusher *push_prepare(const struct push_options *options, uid_t uid, gid_t gid,
			    struct failure *failure);
void push_start(struct pusher *pusher);
/* Encodes and spools it. It never waits for the network or the disk. */
void push_add(struct pusher *pusher, struct profile *profile);
struct push_counts push_count(struct pusher *pusher);
/* Sends what it can until this time of monotonic_ns(). Frees it, started or not. Takes NULL. */
void push_stop(struct pusher *pusher, uint64_t deadline_ns);
