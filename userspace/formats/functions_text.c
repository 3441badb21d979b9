#include "formats/functions.h"

#include "analysis/chains.h"
#include "formats/cells.h"
#include "formats/place.h"

#include <inttypes.h>
#include <string.h>

/* With both times on both clocks, the names need what room there is. */
#define NARROW_TIME_CELLS 9

enum layout {
	LAYOUT_SELF,
	LAYOUT_TOTAL,
	LAYOUT_BOTH,
};

struct function_table {
	const struct summary *summary;
	enum layout layout;
	const char *name_title;
	const struct function_row *centre; /* whose neighbours the rows are, or NULL */
	const struct function_row *rows;
	size_t row_cnt;
	int call_cells; /* 0 for no such column */
	int resume_cells;
	bool has_longest;
	struct clock_columns columns;
};

struct counts_text {
	char text[48];
};

static bool has_counts(const struct summary *summary)
{
	return profile_has_counts(summary->profile);
}

static struct counts_text format_counts(struct call_counts counts)
{
	struct counts_text out = { "-" };

	if (counts.primitive != counts.all)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "/%" PRIu64, counts.all,
			 counts.primitive);
	else if (counts.all)
		snprintf(out.text, sizeof(out.text), "%" PRIu64, counts.all);
	return out;
}

static int widen(int cell_cnt, const char *text)
{
	return (int)max_u64(cell_cnt, strlen(text) + 2);
}

static void measure_counts(struct function_table *table)
{
	if (!has_counts(table->summary))
		return;
	table->call_cells = widen(0, "calls");
	for (size_t i = 0; i < table->row_cnt; i++) {
		const struct function_row *row = &table->rows[i];

		table->call_cells = widen(table->call_cells, format_counts(row->calls).text);
		table->has_longest |= row->longest_ns && table->layout != LAYOUT_SELF;
		if (row->resumes.all)
			table->resume_cells = widen(widen(table->resume_cells, "resumes"),
						    format_counts(row->resumes).text);
	}
}

static void write_counts(FILE *out, const struct function_table *table, const char *calls,
			 const char *resumes)
{
	if (table->call_cells)
		fprintf(out, "%*s", table->call_cells, calls);
	if (table->resume_cells)
		fprintf(out, "%*s", table->resume_cells, resumes);
}

static void write_clock_titles(FILE *out, const struct function_table *table, const char *clock)
{
	if (table->layout == LAYOUT_BOTH)
		fprintf(out, "%*s%*s", NARROW_TIME_CELLS, "self", NARROW_TIME_CELLS, "total");
	else
		fprintf(out, "%*s %6s", TIME_CELLS, clock, "%");
	if (has_counts(table->summary))
		fprintf(out, "%*s", NARROW_TIME_CELLS,
			table->layout == LAYOUT_SELF ? "per call" : "average");
}

/* A rule with the clock's name in it, over that clock's columns. */
static void write_clock_rule(FILE *out, const struct function_table *table, const char *clock)
{
	static const char dashes[] = "----------------";
	int cell_cnt = NARROW_TIME_CELLS * (has_counts(table->summary) ? 3 : 2);
	int dash_cnt = cell_cnt - (int)strlen(clock) - 4;

	fprintf(out, "  %.*s %s %.*s", dash_cnt / 2, dashes, clock, (dash_cnt + 1) / 2, dashes);
}

static void write_titles(FILE *out, const struct function_table *table)
{
	if (table->layout == LAYOUT_BOTH) {
		write_counts(out, table, "", "");
		for (size_t i = 0; i < table->columns.count; i++)
			write_clock_rule(out, table, table->columns.titles[i]);
		fputc('\n', out);
	}
	write_counts(out, table, "calls", "resumes");
	for (size_t i = 0; i < table->columns.count; i++)
		write_clock_titles(out, table, table->columns.titles[i]);
	if (table->has_longest)
		fprintf(out, "%*s", NARROW_TIME_CELLS, "longest");
	if (table->layout == LAYOUT_BOTH)
		fprintf(out, " %6s%s", "of all", table->centre ? "   of it" : "");
	fprintf(out, "  %s\n", table->name_title);
}

static void write_clock_cells(FILE *out, const struct function_table *table,
			      const struct function_row *row, enum view_clock clock)
{
	const struct profile *profile = table->summary->profile;
	uint64_t self_ns = clock_times_on(row->self, clock),
		 total_ns = clock_times_on(row->total, clock);
	uint64_t average_ns = clock_times_on(function_row_average(row), clock);

	if (table->layout == LAYOUT_BOTH) {
		cell_write_amount(out, profile, NARROW_TIME_CELLS, self_ns);
		cell_write_amount(out, profile, NARROW_TIME_CELLS, total_ns);
	} else {
		uint64_t time_ns = table->layout == LAYOUT_SELF ? self_ns : total_ns;

		cell_write_amount(out, profile, TIME_CELLS, time_ns);
		fprintf(out, " %5.1f%%",
			cell_percent(time_ns,
				     clock_times_on(summary_times(table->summary), clock)));
	}
	/* Recursive calls have self time too. */
	if (table->layout == LAYOUT_SELF)
		average_ns = row->calls.all ? self_ns / row->calls.all : 0;
	if (has_counts(table->summary))
		cell_write_time(out, NARROW_TIME_CELLS, average_ns);
}

static void write_row(FILE *out, const struct function_table *table, const struct function_row *row)
{
	const struct summary *summary = table->summary;

	write_counts(out, table, format_counts(row->calls).text, format_counts(row->resumes).text);
	for (size_t i = 0; i < table->columns.count; i++)
		write_clock_cells(out, table, row, table->columns.clocks[i]);
	if (table->has_longest)
		cell_write_time(out, NARROW_TIME_CELLS, row->longest_ns);
	if (table->layout == LAYOUT_BOTH)
		fprintf(out, " %5.1f%%", cell_percent(row->total.view_ns, summary->total_ns));
	if (table->centre)
		fprintf(out, " %6.1f%%",
			cell_percent(row->total.view_ns, table->centre->total.view_ns));
	fputs("  ", out);
	if (row->label)
		fprintf(out, "%s\n", row->label);
	else
		place_write_function(out, summary->profile, row->function);
}

static void write_table(FILE *out, struct function_table *table)
{
	const struct summary *summary = table->summary;

	if (has_counts(summary) && profile_is_estimated(summary->profile, "calls"))
		fputs("  Calls, resumes and averages are not exact.\n", out);
	if (has_counts(summary) && profile_is_estimated(summary->profile, "functions"))
		fputs("  Times are estimated from samples.\n", out);
	table->columns = cell_clock_columns(summary->profile, summary->view);
	measure_counts(table);
	write_titles(out, table);
	for (size_t i = 0; i < table->row_cnt; i++)
		write_row(out, table, &table->rows[i]);
}

static void write_functions(FILE *out, const struct report *report, enum layout layout,
			    enum order_key key)
{
	const struct summary *summary = report->summary;
	bool folds = layout == LAYOUT_TOTAL && report->row_limit && report->owners &&
		     report->has_own_functions;
	bool *are_folded = folds ? chains_find_links(summary, report->owners) : NULL;
	function_rows rows = { 0 };
	size_t folded_cnt = 0;

	vec_for_each(row, &summary->functions) {
		if (are_folded && are_folded[row->function])
			folded_cnt++;
		else if (layout != LAYOUT_SELF || row->self.view_ns || function_row_has_counts(row))
			vec_push(&rows, *row);
	}
	order_functions(rows.items, rows.count, summary->profile,
			(struct order){ key, report->order.is_reversed });

	struct function_table table = { .summary = summary,
					.layout = layout,
					.name_title = report->by_line ? "line" : "function",
					.rows = rows.items,
					.row_cnt = report_row_cnt(rows.count, report->row_limit) };

	write_table(out, &table);
	if (layout == LAYOUT_BOTH)
		cell_write_omitted(out, rows.count - table.row_cnt, "; --top 0 shows all");
	if (folded_cnt)
		fprintf(out,
			"  Left out: %zu in libraries that only pass the time on; --top 0 shows "
			"all\n",
			folded_cnt);
	free(are_folded);
	free(rows.items);
}

void functions_write_tables(FILE *out, const struct report *report)
{
	static const char *const titles[ORDER_KEY_CNT] = {
		[ORDER_NAME] = "name",
		[ORDER_TOTAL] = "total time",
		[ORDER_CALLS] = "calls",
		[ORDER_AVERAGE] = "average time",
		[ORDER_SELF] = "self time",
		[ORDER_CPU] = "total CPU time",
		[ORDER_LONGEST] = "longest call",
	};
	const char *direction = report->order.is_reversed ? ", reversed" : "";
	const char *rows = report->by_line ? "Lines" : "Functions";

	if (report->summary->profile->counts_bytes) {
		fprintf(out, "\n%s by %s%s\n", rows,
			report->order.key == ORDER_NAME ? "name" : "bytes", direction);
		write_functions(out, report, LAYOUT_BOTH, report->order.key ?: ORDER_SELF);
		return;
	}
	if (report->order.key != ORDER_DEFAULT) {
		fprintf(out, "\n%s by %s%s\n", rows, titles[report->order.key], direction);
		write_functions(out, report, LAYOUT_BOTH, report->order.key);
		return;
	}

	/* On the task clock, the waits are what was asked for. */
	bool is_of_tasks = report->summary->view->clock == VIEW_CLOCK_TASK;

	fprintf(out, "\n%s by self time%s\n", rows, direction);
	write_functions(out, report, LAYOUT_SELF, is_of_tasks ? ORDER_SELF : ORDER_DEFAULT);
	fprintf(out, "\n%s by total time (with callees, %s)%s\n", rows,
		is_of_tasks ? "within each task" : "GC and idle", direction);
	write_functions(out, report, LAYOUT_TOTAL,
			profile_knows_cpu_time(report->summary->profile) && !is_of_tasks
				? ORDER_CPU
				: ORDER_TOTAL);
}

static void write_centre(FILE *out, const struct summary *summary, const struct function_row *row)
{
	place_write_function(out, summary->profile, row->function);
	fputs("  ", out);
	if (row->calls.all)
		fprintf(out, "%s call%s, ", format_counts(row->calls).text,
			row->calls.all == 1 ? "" : "s");
	if (row->resumes.all)
		fprintf(out, "%s resume%s, ", format_counts(row->resumes).text,
			row->resumes.all == 1 ? "" : "s");
	fprintf(out, "%s in total",
		row->total.view_ns ? cell_spell_amount(summary->profile, row->total.view_ns).text
				   : "no time");
	if (summary->profile->clocks != CLOCKS_UNSTATED)
		fprintf(out, " on the %s clock", view_clock_label(summary->view));
	fprintf(out, ", %.1f%% of all\n", cell_percent(row->total.view_ns, summary->total_ns));
}

static void write_neighbourhood(FILE *out, const struct report *report, enum direction direction,
				const struct neighbourhood *found)
{
	size_t edge_cnt = found->rows.count - found->labelled_cnt;
	struct function_table table = {
		.summary = report->summary,
		.layout = LAYOUT_BOTH,
		.name_title = direction == DIRECTION_CALLERS ? "caller" : "child",
		.centre = &found->centre,
		.rows = found->rows.items,
		.row_cnt = found->labelled_cnt + report_row_cnt(edge_cnt, report->row_limit),
	};

	fprintf(out, "\n%s of ", direction == DIRECTION_CALLERS ? "Callers" : "Children");
	write_centre(out, report->summary, &found->centre);
	write_table(out, &table);
	cell_write_omitted(out, found->rows.count - table.row_cnt, "; --top 0 shows all");
}

void functions_write_neighbours(FILE *out, const struct report *report)
{
	for (int direction = 0; direction < DIRECTION_CNT; direction++) {
		vec_for_each(found, &report->neighbours[direction])
			write_neighbourhood(out, report, direction, found);
	}
}
