#include "formats/requests_table.h"

#include "formats/cells.h"
#include "formats/incidents.h"
#include "portable.h"
#include "util/text.h"

#include <inttypes.h>

#define FIGURES_CELLS ((PERCENTILE_CNT + 2) * TIME_CELLS + 2)

static struct duration_text percentile_key(int index)
{
	struct duration_text key;

	snprintf(key.text, sizeof(key.text), "p%u", request_percentiles[index]);
	return key;
}

static void write_row(FILE *out, const struct profile *profile, const struct request_row *row,
		      int width)
{
	const char *name = profile_string(profile, row->endpoint);

	fprintf(out, "%*" PRIu64, TIME_CELLS, row->count);
	for (int i = 0; i < PERCENTILE_CNT; i++)
		cell_write_time(out, TIME_CELLS, row->percentile_ns[i]);
	cell_write_time(out, TIME_CELLS, row->longest_ns);
	fputs("  ", out);
	text_print_column(out, name,
			  (int)min_u64(text_width(name), excess_u64(width, FIGURES_CELLS)));
	fputc('\n', out);
}

void requests_write_text(FILE *out, const struct profile *profile, const struct view *view,
			 size_t row_limit, int width)
{
	request_rows rows = request_rows_sum(profile, view);
	size_t row_cnt = report_row_cnt(rows.count, row_limit);

	fprintf(out, "%*s", TIME_CELLS, "requests");
	for (int i = 0; i < PERCENTILE_CNT; i++)
		fprintf(out, "%*s", TIME_CELLS, percentile_key(i).text);
	fprintf(out, "%*s  endpoint%s\n", TIME_CELLS, "max",
		profile_is_estimated(profile, "requests") ? " (some requests were not counted)"
							  : "");
	for (size_t i = 0; i < row_cnt; i++)
		write_row(out, profile, &rows.items[i], width);
	if (!rows.count)
		fputs("  No request to a known framework ended meanwhile.\n", out);
	if (row_cnt < rows.count)
		fprintf(out, "%*s(%zu more)\n", FIGURES_CELLS, "", rows.count - row_cnt);
	free(rows.items);
}

static void put_duration(json_object *object, const char *key, const struct request_row *row,
			 uint64_t duration_ns)
{
	if (row->count)
		json_put_amount(object, key, duration_ns);
	else
		json_put_null(object, key);
}

void requests_put_figures(json_object *object, const struct request_row *row)
{
	json_put_amount(object, "count", row->count);
	for (int i = 0; i < PERCENTILE_CNT; i++)
		put_duration(object, percentile_key(i).text, row, row->percentile_ns[i]);
	put_duration(object, "max", row, row->longest_ns);
}

void slowest_write_text(FILE *out, const struct report *report)
{
	if (!report->slowest.count)
		fputs("\nNo request to a known framework was seen.\n", out);
	vec_for_each(request, &report->slowest) {
		fputc('\n', out);
		incident_write_text(out, report->summary->profile, request, report->owners);
	}
}

void slowest_put_json(json_object *root, const struct report *report)
{
	json_object *list = json_put_array(root, "slowest");

	vec_for_each(request, &report->slowest)
		incident_put_json(json_append_object(list), report->summary->profile, request);
}
