/* What the pusher says. Each topic has its own few lines an hour. */
#pragma once

#include "agent/push.h"
#include "agent/push_series.h"
#include "util/say.h"

struct push_log {
	const char *server;
	struct say_topic failures;
	struct say_topic refusals; /* apart, so that an outage before them hides no advice */
	struct say_topic drops[PUSH_DROP_CNT];
	struct say_topic backlog;
	struct say_topic spool_errors;
	struct say_topic cut_labels;
	struct say_topic merged_series;
};

void push_log_start(struct push_log *log, bool exposes_secret);
void push_log_load(struct push_log *log, size_t spooled_cnt, size_t foreign_cnt);
void push_log_backlog(struct push_log *log, bool is_behind, size_t waiting_cnt);
void push_log_success(struct push_log *log);
void push_log_failure(struct push_log *log, bool is_turned_away, const char *reason);
void push_log_drop(struct push_log *log, enum push_drop cause, uint64_t total_cnt,
		   const char *detail);
/* With 0, for a write that worked. */
void push_log_spool(struct push_log *log, int error);
void push_log_cuts(struct push_log *log, const struct push_series_set *set);
void push_log_stop(struct push_log *log, size_t spooled_cnt, size_t lost_cnt);
