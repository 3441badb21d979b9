#include "agent/status.h"

#include "agent/metrics.h"
#include "util/text.h"

/* Returns false, which is then the health. */
static bool write_problem(FILE *out, const char *text)
{
	fputs("problem: ", out);
	text_print(out, text);
	fputc('\n', out);
	return false;
}

static void write_disk_metrics(FILE *out, const struct capture_writer_counts *counts)
{
	metric_single(out, "captures_written_total", counts->written_cnt, "Captures written.");
	metric_single(out, "capture_written_bytes_total", counts->written_bytes, "Their size.");
	metric_describe(out, "captures_lost_total", "Captures that never reached the disk.");
	metric_count(out, "captures_lost_total", METRIC_LABELS("cause", "write_failed"),
		     counts->failed_cnt);
	metric_count(out, "captures_lost_total", METRIC_LABELS("cause", "disk_too_slow"),
		     counts->dropped_cnt);
	metric_single(out, "captures_deleted_total", counts->usage.deleted_cnt,
		      "Captures deleted for their age, or for room.");
	metric_single(out, "captures_kept", counts->usage.file_cnt, "Captures in the folder.");
	metric_single(out, "capture_kept_bytes", counts->usage.bytes, "Their size.");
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
	struct status head = { .cost = own_cost_measure(), .is_healthy = true };
	struct capture_writer_counts disk = { 0 };
	char *bytes = NULL;
	FILE *out = open_memstream(&bytes, out_sz);

	if (!out)
		return NULL;
	if (sources->writer)
		disk = capture_writer_count(sources->writer);
	fwrite(&head, 1, sizeof(head), out);
	if (!recorder_progress(sources->recorder).saw_python)
		head.is_healthy = write_problem(out, "no Python is being recorded.");
	if (*disk.trouble.text)
		head.is_healthy = write_problem(out, disk.trouble.text);
	head.metrics_offset = ftell(out) - sizeof(head);
	totals_write_metrics(out, sources->totals);
	if (sources->writer)
		write_disk_metrics(out, &disk);
	write_link_metrics(out, network_link_count(sources->link));
	fputc('\0', out);
	if (!fclose(out))
		return memcpy(bytes, &head, sizeof(head));
	free(bytes);
	return NULL;
}
