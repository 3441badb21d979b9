#include "agent/status.h"

#include "agent/metrics.h"
#include "util/text.h"

#define UNREAD_MAX_LISTED 32

static void write_line(FILE *out, const char *kind, const char *text)
{
	fprintf(out, "%s: ", kind);
	text_print(out, text);
	fputc('\n', out);
}

/* Returns whether all is well. Anybody may read this, so it has no command lines. */
static bool write_health(FILE *out, const struct recorder_health *health, const char *disk_trouble)
{
	if (!health->python_process_cnt)
		write_line(
			out, "problem",
			health->unread.count
				? "no Python here can be read."
				: "no Python is running here. If some should be, check the target, "
				  "and that the agent shares its PID namespace.");
	if (health->refused_cpu_cnt)
		write_line(out, "problem", REFUSED_CPU_NOTE);
	if (*disk_trouble)
		write_line(out, "problem", disk_trouble);
	for (size_t i = 0; i < min_u64(health->unread.count, UNREAD_MAX_LISTED); i++)
		write_line(out, "unread", health->unread.items[i].reason);
	if (health->unread.count > UNREAD_MAX_LISTED)
		fprintf(out, "unread: %zu more, which the log lists.\n",
			health->unread.count - UNREAD_MAX_LISTED);
	return health->python_process_cnt && !health->refused_cpu_cnt && !*disk_trouble;
}

static void write_unread_metric(FILE *out, const struct unread_process *process)
{
	char *pid = alloc_format("%d", process->pid);
	char *service = metric_label_value(process->service ? process->service : "");
	char *reason = metric_label_value(process->reason);

	metric_count(out, "unread_process_info",
		     METRIC_LABELS("pid", pid, "service", service, "reason", reason), 1);
	free(pid);
	free(service);
	free(reason);
}

static void write_recorder_metrics(FILE *out, const struct recorder_health *health)
{
	metric_single(out, "python_processes", health->python_process_cnt, "Those being recorded.");
	metric_single(out, "unread_processes", health->unread.count, "Those that can't be read.");
	metric_describe(out, "unread_process_info", "The first of those, with the reason.");
	for (size_t i = 0; i < min_u64(health->unread.count, UNREAD_MAX_LISTED); i++)
		write_unread_metric(out, &health->unread.items[i]);
	metric_single(out, "offline_cpus", health->offline_cpu_cnt, "CPUs that have gone offline.");
	metric_single(out, "cpu_changes_total", health->cpu_change_cnt,
		      "Times that a CPU went offline or came online.");
	metric_single(out, "kernel_memory_bytes", health->kernel_memory_bytes,
		      "The agent's BPF maps.");
}

static void write_losses(FILE *out, const char *name, const struct capture_writer_counts *counts)
{
	metric_describe(out, name, "Those that never reached the disk.");
	metric_count(out, name, METRIC_LABELS("cause", "write_failed"), counts->failed_cnt);
	metric_count(out, name, METRIC_LABELS("cause", "disk_too_slow"), counts->dropped_cnt);
	metric_count(out, name, METRIC_LABELS("cause", "too_large"), counts->oversize_cnt);
}

static void write_disk_metrics(FILE *out, const struct capture_writer_counts *counts)
{
	metric_single(out, "captures_written_total", counts->written_cnt, "Captures written.");
	metric_single(out, "capture_written_bytes_total", counts->written_bytes, "Their size.");
	write_losses(out, "captures_lost_total", counts);
	metric_single(out, "captures_deleted_total", counts->usage.deleted_cnt,
		      "Captures deleted for their age, or for room.");
	metric_single(out, "captures_kept", counts->usage.file_cnt, "Captures in the folder.");
	metric_single(out, "capture_kept_bytes", counts->usage.bytes, "Their size.");
}

static void write_incident_metrics(FILE *out, struct capture_writer *writer)
{
	struct capture_writer_counts counts = capture_writer_count(writer, CAPTURE_INCIDENT);

	metric_single(out, "incidents_written_total", counts.written_cnt, "Incidents written.");
	write_losses(out, "incidents_lost_total", &counts);
	metric_single(out, "incidents_deleted_total", counts.usage.deleted_cnt,
		      "Incidents deleted for room.");
	metric_single(out, "incidents_kept", counts.usage.file_cnt, "Incidents in the folder.");
	metric_single(out, "incident_kept_bytes", counts.usage.bytes, "Their size.");
}

static void write_trigger_metrics(FILE *out, const struct status_sources *sources)
{
	const struct trigger_list *triggers = sources->triggers;

	metric_describe(out, "trigger_firings_total", "Firings that made an incident.");
	for (size_t i = 0; i < triggers->count; i++)
		metric_count(out, "trigger_firings_total",
			     METRIC_LABELS("rule", triggers->items[i].text),
			     recorder_count_firings(sources->recorder, i).fired_cnt);
	metric_describe(out, "trigger_suppressed_total", "Firings that made none.");
	for (size_t i = 0; i < triggers->count; i++)
		metric_count(out, "trigger_suppressed_total",
			     METRIC_LABELS("rule", triggers->items[i].text),
			     recorder_count_firings(sources->recorder, i).suppressed_cnt);
}

static void write_notifier_metrics(FILE *out, struct notifier_counts counts)
{
	static const char name[] = "on_incident_runs_total";

	metric_describe(out, name, "Runs of --on-incident's program.");
	metric_count(out, name, METRIC_LABELS("result", "succeeded"), counts.succeeded_cnt);
	metric_count(out, name, METRIC_LABELS("result", "failed"), counts.failed_cnt);
	metric_count(out, name, METRIC_LABELS("result", "skipped"), counts.skipped_cnt);
}

static void write_link_metrics(FILE *out, struct network_link_counts counts)
{
	metric_single(out, "network_restarts_total", counts.restart_cnt,
		      "Times that the network half died and was started again.");
	metric_single(out, "network_dropped_profiles_total", counts.dropped_cnt,
		      "Profiles that the network half was too slow to take.");
}

struct status *status_build(const struct status_sources *sources, size_t *out_sz)
{
	struct status head = { .cost = own_cost_measure() };
	struct recorder_health health = recorder_health(sources->recorder);
	struct capture_writer_counts disk = { 0 };
	char *bytes = NULL;
	FILE *out = open_memstream(&bytes, out_sz);

	if (!out)
		return NULL;
	if (sources->writer)
		disk = capture_writer_count(sources->writer, CAPTURE_INTERVAL);
	fwrite(&head, 1, sizeof(head), out);
	head.is_healthy = write_health(out, &health, disk.trouble.text);
	head.metrics_offset = ftell(out) - sizeof(head);
	totals_write_metrics(out, sources->totals);
	write_recorder_metrics(out, &health);
	if (sources->writer) {
		write_disk_metrics(out, &disk);
		write_incident_metrics(out, sources->writer);
	}
	if (sources->triggers->count)
		write_trigger_metrics(out, sources);
	if (sources->notifier)
		write_notifier_metrics(out, notifier_count(sources->notifier));
	write_link_metrics(out, network_link_count(sources->link));
	fputc('\0', out);
	if (!fclose(out))
		return memcpy(bytes, &head, sizeof(head));
	free(bytes);
	return NULL;
}
