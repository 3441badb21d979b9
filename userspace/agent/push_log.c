#include "agent/push_log.h"

#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#define LINE_INTERVAL_NS (600 * NS_PER_S)
#define BURST_LINE_CNT 3

static void __attribute__((format(printf, 1, 2))) say(const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	char *printable = text_printable(line);

	fprintf(stderr, "pitviper: %s\n", printable);
	free(printable);
}

static bool may_say(uint64_t *paid_ns, uint64_t burst_cnt)
{
	uint64_t now_ns = monotonic_ns();

	if (*paid_ns > now_ns + (burst_cnt - 1) * LINE_INTERVAL_NS)
		return false;
	*paid_ns = max_u64(*paid_ns, now_ns) + LINE_INTERVAL_NS;
	return true;
}

static const char *requests(uint64_t count)
{
	return text_plural(count, "request", "requests");
}

void push_log_start(struct push_log *log, bool exposes_secret, size_t spooled_cnt)
{
	if (exposes_secret)
		say("the secret goes to %s unencrypted. Use https:// unless the network is "
		    "trusted.",
		    log->server);
	if (spooled_cnt)
		say("the spool has %zu %s from an earlier run.", spooled_cnt,
		    requests(spooled_cnt));
}

void push_log_success(struct push_log *log)
{
	if (log->has_told_failure || log->has_told_rejection)
		say("pushing to %s works again.", log->server);
	log->has_told_failure = log->has_told_rejection = false;
}

void push_log_failure(struct push_log *log, const char *reason)
{
	uint64_t now_ns = monotonic_ns();

	if ((log->has_told_failure && now_ns < log->told_failure_ns + LINE_INTERVAL_NS) ||
	    !may_say(&log->failures_paid_ns, BURST_LINE_CNT))
		return;
	say("%scan't push to %s: %s Profiles are kept and tried again.",
	    log->has_told_failure ? "still " : "", log->server, reason);
	log->has_told_failure = true;
	log->told_failure_ns = now_ns;
}

void push_log_drop(struct push_log *log, enum push_drop cause, uint64_t total_cnt,
		   const char *detail)
{
	static const char *const reasons[PUSH_DROP_CNT] = {
		[PUSH_DROP_REJECTED] = "",
		[PUSH_DROP_RETRIES] = "it took others, and kept failing this one: ",
		[PUSH_DROP_EXPIRED] =
			"Pyroscope takes nothing over an hour old, or 10 minutes ahead. "
			"If there was no such outage, check the clock.",
		[PUSH_DROP_OVERFLOW] = "the queue is full, so the oldest go. Check the server.",
		[PUSH_DROP_DAMAGED] =
			"a file in the spool is damaged or can't be read. Check the disk.",
	};

	if (!may_say(&log->drops_paid_ns[cause], 1))
		return;
	say("dropped %" PRIu64 " %s to %s so far (%s): %s%s", total_cnt, requests(total_cnt),
	    log->server, push_drop_names[cause], reasons[cause], detail);
	log->has_told_rejection |= cause == PUSH_DROP_REJECTED;
}

void push_log_spool_error(struct push_log *log, int error)
{
	if (may_say(&log->spool_errors_paid_ns, 1))
		say("can't use the spool: %s. Profiles wait in memory, which a restart loses. "
		    "Check the disk of --dir.",
		    strerror(error));
}

void push_log_cuts(struct push_log *log, const struct push_series_set *set)
{
	if (set->has_cut_labels && !log->has_told_cut_labels)
		say("only %d labels of a process are pushed, for Pyroscope's limit. Give fewer "
		    "--label.",
		    PUSH_MAX_LABELS);
	if (set->merged_cnt && !log->has_told_merging)
		say("there are more than %d sets of labels, so the idlest are pushed as the "
		    "service " PUSH_SERVICE_MERGED
		    ". Give processes of one kind the same OTEL_SERVICE_NAME.",
		    PUSH_MAX_SERIES);
	log->has_told_cut_labels |= set->has_cut_labels;
	log->has_told_merging |= set->merged_cnt > 0;
}

void push_log_stop(struct push_log *log, size_t spooled_cnt, size_t lost_cnt)
{
	if (spooled_cnt)
		say("left %zu unsent %s in the spool, for the next run.", spooled_cnt,
		    requests(spooled_cnt));
	if (lost_cnt)
		say("lost %zu unsent %s to %s. Only a --dir with room keeps them for the next run.",
		    lost_cnt, requests(lost_cnt), log->server);
}
