#include "formats/resident.h"

#include "formats/cells.h"
#include "util/size.h"

#include <inttypes.h>

#define CHART_CELLS 16
#define DEFAULT_ROW_CNT 5

struct chart {
	char text[CHART_CELLS + 1];
};

/* Each cell has the highest reading of its part of the time, on a scale from zero to the peak. */
static struct chart draw_chart(const struct memory_trend *trend)
{
	static const char levels[] = "_.-=+*#";
	uint64_t highs[CHART_CELLS] = { 0 };
	struct chart chart = { 0 };

	vec_for_each(reading, &trend->readings) {
		uint64_t *high = &highs[trend_part_of(trend, reading, CHART_CELLS)];

		*high = max_u64(max_u64(*high, reading->peak_bytes),
				reading_resident_bytes(reading));
	}
	for (int cell = 0; cell < CHART_CELLS; cell++) {
		if (cell && !highs[cell])
			highs[cell] = highs[cell - 1];
		chart.text[cell] =
			levels[highs[cell] / (trend->peak_bytes / (sizeof(levels) - 1) + 1)];
	}
	return chart;
}

static memory_trends find_shown_trends(const struct summary *summary)
{
	memory_trends trends = memory_trends_find(summary->profile, UINT64_MAX);
	bool *are_shown = alloc_zeroed(summary->profile->processes.count, sizeof(*are_shown));
	size_t kept_cnt = 0;

	vec_for_each(process, &summary->processes)
		are_shown[*process] = true;
	vec_for_each(trend, &trends) {
		if (are_shown[trend->process])
			trends.items[kept_cnt++] = *trend;
		else
			free(trend->readings.items);
	}
	trends.count = kept_cnt;
	free(are_shown);
	return trends;
}

void resident_write_finding(FILE *out, const struct summary *summary)
{
	memory_trends trends = find_shown_trends(summary);
	const struct memory_trend *most = NULL;

	vec_for_each(trend, &trends) {
		if (trend->grows_steadily &&
		    (!most || trend_change_bytes(trend) > trend_change_bytes(most)))
			most = trend;
	}
	if (most)
		fprintf(out,
			"Process %" PRIu64
			" grew steadily, by %s in %s. 'pitviper heap -d 60s' shows what grows.\n",
			profile_process(summary->profile, most->process)->key.pid,
			size_format(trend_change_bytes(most)).text,
			duration_format(trend_span_ns(most)).text);
	memory_trends_free(&trends);
}

static void write_size(FILE *out, uint64_t bytes)
{
	fprintf(out, "%10s", bytes ? size_format(bytes).text : "-");
}

void resident_write_table(FILE *out, const struct summary *summary, size_t row_limit)
{
	memory_trends trends = find_shown_trends(summary);
	size_t shown_cnt =
		min_u64(trends.count, row_limit ? min_u64(row_limit, DEFAULT_ROW_CNT) : SIZE_MAX);

	if (shown_cnt)
		fprintf(out, "\nResident memory\n%9s%10s%10s%10s%10s%10s%10s%10s  over time\n",
			"PID", "start", "peak", "end", "anonymous", "files", "shared", "limit");
	for (size_t i = 0; i < shown_cnt; i++) {
		const struct memory_trend *trend = &trends.items[i];
		const struct memory_event *last = trend_last(trend);
		const uint64_t sizes[] = { reading_resident_bytes(trend_first(trend)),
					   trend->peak_bytes,
					   reading_resident_bytes(last),
					   last->anonymous_bytes,
					   last->file_bytes,
					   last->shared_bytes,
					   last->limit_bytes };

		fprintf(out, "%9" PRIu64,
			profile_process(summary->profile, trend->process)->key.pid);
		for (size_t k = 0; k < ARRAY_LEN(sizes); k++)
			write_size(out, sizes[k]);
		fprintf(out, "  %s\n", draw_chart(trend).text);
	}
	cell_write_omitted(out, trends.count - shown_cnt, "; --top 0 shows all");
	memory_trends_free(&trends);
}

void resident_put_json(json_object *object, const struct memory_trend *trend)
{
	if (!trend) {
		json_put_null(object, "memory");
		return;
	}

	json_object *memory = json_put_object(object, "memory");
	const struct memory_event *last = trend_last(trend);

	json_put_amount(memory, "start", reading_resident_bytes(trend_first(trend)));
	json_put_amount(memory, "end", reading_resident_bytes(last));
	json_put_amount(memory, "peak", trend->peak_bytes);
	json_put_amount(memory, "anonymous", last->anonymous_bytes);
	json_put_amount(memory, "file", last->file_bytes);
	json_put_amount(memory, "shared", last->shared_bytes);
	if (last->limit_bytes)
		json_put_amount(memory, "limit", last->limit_bytes);
	else
		json_put_null(memory, "limit");
	json_put_bool(memory, "grows_steadily", trend->grows_steadily);
}

char *resident_spell_climb(const struct memory_trend *trend)
{
	const struct memory_event *last = trend_last(trend);
	char *text;
	size_t size;
	FILE *out = alloc_stream(&text, &size);

	if (trend->readings.count > 1)
		fprintf(out, "%s  %s to ", draw_chart(trend).text,
			size_format(reading_resident_bytes(trend_first(trend))).text);
	fputs(size_format(reading_resident_bytes(last)).text, out);
	if (trend->readings.count > 1)
		fprintf(out, " in %s", duration_format(trend_span_ns(trend)).text);
	if (last->limit_bytes)
		fprintf(out, "; its cgroup's limit is %s", size_format(last->limit_bytes).text);
	fclose(out);
	return text;
}
