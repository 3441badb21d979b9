/* What the pusher says, and how often. Each topic gets a few lines, and then one now and then. */
#pragma once

#include "agent/push.h"
#include "agent/push_series.h"

struct push_log {
	const char *server;
	bool has_told_failure;	 /* and no recovery since */
	bool has_told_rejection; /* likewise */
	uint64_t told_failure_ns;
	/* For each topic, when its lines so far will have been paid for. */
	uint64_t failures_paid_ns;
	uint64_t drops_paid_ns[PUSH_DROP_CNT];
	uint64_t spool_errors_paid_ns;
	bool has_told_cut_labels;
	bool has_told_merging;
};

void push_log_start(struct push_log *log, bool exposes_secret, size_t spooled_cnt);
void push_log_success(struct push_log *log);
void push_log_failure(struct push_log *log, const char *reason);
void push_log_drop(struct push_log *log, enum push_drop cause, uint64_t total_cnt,
		   const char *detail);
void push_log_spool_error(struct push_log *log, int error);
void push_log_cuts(struct push_log *log, const struct push_series_set *set);
void push_log_stop(struct push_log *log, size_t spooled_cnt, size_t lost_cnt);
