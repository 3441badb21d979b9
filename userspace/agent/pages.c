#include "agent/pages.h"

#include "agent/metrics.h"

/* NULL if there is none. */
static const char *find_push_problem(struct pusher *pusher)
{
	struct push_counts counts = pusher ? push_count(pusher) : (struct push_counts){ 0 };

	if (counts.is_failing)
		return "the latest push failed. The agent's log says why.";
	return counts.is_behind
		       ? "the push is falling behind. Check the server, or raise --interval."
		       : NULL;
}

bool pages_write_health(FILE *out, const struct status *status, struct pusher *pusher)
{
	const char *push_problem = find_push_problem(pusher);
	bool is_healthy = status->is_healthy && !push_problem;

	fputs(is_healthy ? "ok\n" : "failing\n", out);
	if (push_problem)
		fprintf(out, "problem: %s\n", push_problem);
	fwrite(status->text, 1, status->metrics_offset, out);
	return is_healthy;
}

static void write_push(FILE *out, struct push_counts counts)
{
	metric_single(out, "push_sent_total", counts.sent_cnt, "Requests that the server took.");
	metric_single(out, "push_failures_total", counts.failed_attempt_cnt, "Failed attempts.");
	metric_describe(out, "push_dropped_total", "Requests given up, by cause.");
	for (int cause = 0; cause < PUSH_DROP_CNT; cause++)
		metric_count(out, "push_dropped_total",
			     METRIC_LABELS("cause", push_drop_names[cause]),
			     counts.dropped_cnt[cause]);
	metric_single(out, "push_waiting_requests", counts.spooled_cnt, "Requests not yet sent.");
	metric_single(out, "push_waiting_bytes", counts.spooled_bytes, "Their size.");
	metric_single(out, "push_spool_errors_total", counts.spool_error_cnt,
		      "Failed writes to the spool.");
	metric_describe(out, "push_last_success_timestamp_seconds", "Unix time, or 0 for never.");
	metric_seconds(out, "push_last_success_timestamp_seconds", NULL,
		       counts.last_success_unix_ns);
}

static void write_costs(FILE *out, struct own_cost recorder, struct own_cost network)
{
	metric_describe(out, "cpu_seconds_total", "The agent's own, without its BPF programs'.");
	metric_seconds(out, "cpu_seconds_total", METRIC_LABELS("half", "recorder"),
		       recorder.cpu_ns);
	metric_seconds(out, "cpu_seconds_total", METRIC_LABELS("half", "network"), network.cpu_ns);
	metric_describe(out, "resident_memory_bytes", "The agent's own. Both count shared pages.");
	metric_count(out, "resident_memory_bytes", METRIC_LABELS("half", "recorder"),
		     recorder.resident_bytes);
	metric_count(out, "resident_memory_bytes", METRIC_LABELS("half", "network"),
		     network.resident_bytes);
}

void pages_write_metrics(FILE *out, const struct status *status, struct pusher *pusher)
{
	metric_single(out, "healthy", status->is_healthy && !find_push_problem(pusher),
		      "1 if /healthz says ok.");
	fputs(status->text + status->metrics_offset, out);
	if (pusher)
		write_push(out, push_count(pusher));
	write_costs(out, status->cost, own_cost_measure());
}
