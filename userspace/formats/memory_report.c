#include "formats/memory_report.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "util/size.h"

#include <math.h>

#define MARGIN_ERROR_CNT 3

const char *memory_measure_title(enum memory_measure measure)
{
	static const char *const titles[MEMORY_MEASURE_CNT] = { "alive at the end",
								"alive at the peak",
								"allocated in all" };

	return titles[measure];
}

/* As if every block were small. One that is several gaps long is always sampled. */
static uint64_t margin_bytes(uint64_t bytes)
{
	return llround(MARGIN_ERROR_CNT * sqrt((double)bytes * MEMORY_GAP_BYTES));
}

void memory_write_text(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	const struct profile *profile = summary->profile;
	struct memory_coverage coverage = memory_view_coverage(profile, summary->view);
	size_t shown_cnt = report_row_cnt(report->own_lines.count, report->row_limit);

	fprintf(out, "\n%s %s. This is from samples, and only of blocks made while recording.\n",
		size_format(summary->total_ns).text, memory_measure_title(profile->memory_measure));
	if (coverage.unseen_bytes && profile->memory_measure != MEMORY_ALLOCATED)
		fprintf(out,
			"Not seen: %s of %s of growth in anonymous memory, such as C libraries' "
			"own and free space.\n",
			size_format(coverage.unseen_bytes).text,
			size_format(coverage.growth_bytes).text);
	if (shown_cnt)
		fprintf(out, "\n%*s %6s  your innermost line\n", TIME_CELLS, "bytes", "%");
	for (size_t i = 0; i < shown_cnt; i++) {
		const struct line_bytes *line = &report->own_lines.items[i];

		cell_write_amount(out, profile, TIME_CELLS, line->bytes);
		fprintf(out, " %5.1f%%  ", cell_percent(line->bytes, summary->total_ns));
		place_write_line(out, profile, profile_frame(profile, line->key)->key);
	}
	cell_write_omitted(out, report->own_lines.count - shown_cnt, "; --top 0 shows all");
	if (profile_has_endpoints(profile))
		fputs("For bytes by endpoint, add --by endpoint.\n", out);
}

void memory_put_json(json_object *root, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	struct memory_coverage coverage = memory_view_coverage(profile, report->summary->view);
	json_object *memory = json_put_object(root, "memory");

	json_put_text(memory, "measure", memory_measure_names[profile->memory_measure]);
	json_put_amount(memory, "growth", coverage.growth_bytes);
	json_put_amount(memory, "unseen", coverage.unseen_bytes);

	json_object *lines = json_put_array(memory, "lines");

	for (size_t i = 0; i < report_row_cnt(report->own_lines.count, report->row_limit); i++) {
		const struct line_bytes *line = &report->own_lines.items[i];
		json_object *row =
			place_append_json(lines, profile, profile_frame(profile, line->key)->key);

		json_put_amount(row, "bytes", line->bytes);
		json_put_amount(row, "margin", margin_bytes(line->bytes));
	}
}
