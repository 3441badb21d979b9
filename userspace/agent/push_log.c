#include "agent/push_log.h"

#include "util/text.h"

#include <inttypes.h>
#include <string.h>

const char *const push_drop_names[PUSH_DROP_CNT] = {
	[PUSH_DROP_REJECTED] = "rejected", [PUSH_DROP_RETRIES] = "retries",
	[PUSH_DROP_EXPIRED] = "expired",   [PUSH_DROP_OVERFLOW] = "overflow",
	[PUSH_DROP_DAMAGED] = "damaged",
};

static const char *requests(uint64_t count)
{
	return text_plural(count, "request", "requests");
}

void push_log_start(struct push_log *log, bool exposes_secret)
{
	if (exposes_secret)
		say("warning: the secret goes to %s unencrypted. Use https:// unless the network "
		    "is trusted.",
		    log->server);
}

void push_log_load(struct push_log *log, size_t spooled_cnt, size_t foreign_cnt)
{
	if (spooled_cnt)
		say("the spool has %zu %s from an earlier run.", spooled_cnt,
		    requests(spooled_cnt));
	if (foreign_cnt)
		say("warning: the spool has %zu %s in another --push-format. Only a run with that "
		    "format sends them, within the hour.",
		    foreign_cnt, requests(foreign_cnt));
}

void push_log_backlog(struct push_log *log, bool is_behind, size_t waiting_cnt)
{
	if (is_behind)
		say_trouble(&log->backlog,
			    "the push to %s is falling behind: %zu %s from earlier intervals "
			    "still %s. Check the server, or raise --interval.",
			    log->server, waiting_cnt, requests(waiting_cnt),
			    text_plural(waiting_cnt, "waits", "wait"));
	else if (!waiting_cnt && say_end_trouble(&log->backlog))
		say("the push to %s has caught up.", log->server);
}

void push_log_success(struct push_log *log)
{
	bool was_in_trouble = say_end_trouble(&log->failures);

	was_in_trouble |= say_end_trouble(&log->refusals);
	was_in_trouble |= say_end_trouble(&log->drops[PUSH_DROP_REJECTED]);
	if (was_in_trouble)
		say("pushing to %s works again.", log->server);
}

void push_log_failure(struct push_log *log, bool is_turned_away, const char *reason)
{
	say_trouble(is_turned_away ? &log->refusals : &log->failures,
		    "can't push to %s: %s Profiles are kept and tried again.", log->server, reason);
}

void push_log_drop(struct push_log *log, enum push_drop cause, uint64_t total_cnt,
		   const char *detail)
{
	static const char *const reasons[PUSH_DROP_CNT] = {
		[PUSH_DROP_REJECTED] = "",
		[PUSH_DROP_RETRIES] = "it took others, and kept failing this one: ",
		[PUSH_DROP_EXPIRED] =
			"over an hour old, or ahead. If nothing was down, check the clock.",
		[PUSH_DROP_OVERFLOW] = "the queue is full, so the oldest go. Check the server.",
		[PUSH_DROP_DAMAGED] =
			"a file in the spool is damaged or can't be read. Check the disk.",
	};

	say_trouble(&log->drops[cause], "dropped %" PRIu64 " %s to %s so far (%s): %s%s", total_cnt,
		    requests(total_cnt), log->server, push_drop_names[cause], reasons[cause],
		    detail);
}

void push_log_spool(struct push_log *log, int error)
{
	if (error)
		say_trouble(&log->spool_errors,
			    "can't use the spool: %s. Profiles wait in memory, which a kill loses. "
			    "Check the disk of --dir.",
			    strerror(error));
	else if (say_end_trouble(&log->spool_errors))
		say("the spool can be written again.");
}

void push_log_cuts(struct push_log *log, const struct push_series_set *set)
{
	if (set->has_cut_labels)
		say_trouble(&log->cut_labels,
			    "only %d labels of a process are pushed, for Pyroscope's limit. "
			    "Give fewer --label.",
			    PUSH_MAX_LABELS);
	if (set->merged_cnt)
		say_trouble(&log->merged_series,
			    "there are over %d sets of labels, so the idlest are pushed as "
			    "the service %s. "
			    "Give processes of one kind the same OTEL_SERVICE_NAME.",
			    PUSH_MAX_SERIES, PUSH_SERVICE_MERGED);
}

void push_log_stop(struct push_log *log, size_t spooled_cnt, size_t lost_cnt)
{
	if (spooled_cnt)
		say("left %zu unsent %s in the spool, for the next run.", spooled_cnt,
		    requests(spooled_cnt));
	if (lost_cnt)
		say("warning: lost %zu unsent %s to %s. Only a --dir with room keeps them for the "
		    "next run.",
		    lost_cnt, requests(lost_cnt), log->server);
}
