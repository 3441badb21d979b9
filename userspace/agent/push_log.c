#include "agent/push_log.h"

#include "util/say.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

static const char *requests(uint64_t count)
{
	return text_plural(count, "request", "requests");
}

/* Frees the text. */
static void report(struct trouble *trouble, char *text)
{
	trouble_report(trouble, text);
	free(text);
}

void push_log_start(struct push_log *log, bool exposes_secret, size_t spooled_cnt)
{
	if (exposes_secret)
		say("warning: the secret goes to %s unencrypted. Use https:// unless the network "
		    "is trusted.",
		    log->server);
	if (spooled_cnt)
		say("the spool has %zu %s from an earlier run.", spooled_cnt,
		    requests(spooled_cnt));
}

void push_log_success(struct push_log *log)
{
	struct trouble *rejections = &log->drops[PUSH_DROP_REJECTED];

	if (log->failures.is_said || log->refusals.is_said || rejections->is_said)
		say("pushing to %s works again.", log->server);
	log->failures.is_said = log->refusals.is_said = rejections->is_said = false;
}

void push_log_failure(struct push_log *log, bool is_turned_away, const char *reason)
{
	report(is_turned_away ? &log->refusals : &log->failures,
	       alloc_format("can't push to %s: %s Profiles are kept and tried again.", log->server,
			    reason));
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

	report(&log->drops[cause], alloc_format("dropped %" PRIu64 " %s to %s so far (%s): %s%s",
						total_cnt, requests(total_cnt), log->server,
						push_drop_names[cause], reasons[cause], detail));
}

void push_log_spool(struct push_log *log, int error)
{
	if (error)
		report(&log->spool_errors, alloc_format("can't use the spool: %s. Profiles wait in "
							"memory, which a kill loses. "
							"Check the disk of --dir.",
							strerror(error)));
	else
		trouble_end(&log->spool_errors, "the spool can be written again.");
}

void push_log_cuts(struct push_log *log, const struct push_series_set *set)
{
	if (set->has_cut_labels)
		report(&log->cut_labels,
		       alloc_format(
			       "only %d labels of a process are pushed, for Pyroscope's limit. "
			       "Give fewer --label.",
			       PUSH_MAX_LABELS));
	if (set->merged_cnt)
		report(&log->merged_series,
		       alloc_format("there are over %d sets of labels, so the idlest are pushed as "
				    "the service %s. "
				    "Give processes of one kind the same OTEL_SERVICE_NAME.",
				    PUSH_MAX_SERIES, PUSH_SERVICE_MERGED));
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
