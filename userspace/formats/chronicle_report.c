#include "formats/chronicle_report.h"

#include "formats/cells.h"
#include "formats/report.h"
#include "formats/states_json.h"
#include "formats/verdict.h"
#include "portable.h"
#include "util/size.h"
#include "util/text.h"

#include <string.h>

#define DATE_CELLS 10
#define CLOCK_CELLS 8
#define NAME_MAX_CELLS 40
#define LISTED_DEVIATIONS_MAX 3
/* As for a range's gaps: less is a correction of the clock. */
#define GAP_MIN_NS (100 * NS_PER_MS)
/* Above any deviation. */
#define INCIDENT_WEIGHT 1e9

typedef VEC(const struct chronicle_interval *) interval_list;

static double weight_of(const struct chronicle_interval *row)
{
	return (row->deviations.count ? row->deviations.items->size : 0) +
	       (row->incident_cnt + row->suppressed_cnt ? INCIDENT_WEIGHT : 0);
}

static int by_weight(const void *left, const void *right)
{
	const struct chronicle_interval *const *a = left, *const *b = right;

	return compare_numbers(weight_of(*b), weight_of(*a))
		       ?: compare_numbers((*b)->busy_ns, (*a)->busy_ns) ?: compare_numbers(*a, *b);
}

static int by_place(const void *left, const void *right)
{
	return compare_numbers(*(const void *const *)left, *(const void *const *)right);
}

static interval_list choose_intervals(const struct chronicle_report *report)
{
	interval_list rows = { 0 };

	vec_for_each(row, &report->chronicle->intervals)
		vec_push(&rows, row);
	vec_sort(&rows, by_weight);
	rows.count = report_row_cnt(rows.count, report->row_limit);
	vec_sort(&rows, by_place);
	return rows;
}

static size_t first_shown_incident(const struct chronicle_report *report)
{
	size_t count = report->chronicle->incidents.count;

	return count - report_row_cnt(count, report->row_limit);
}

static int widen(int cell_cnt, const struct chronicle *chronicle, uint32_t text)
{
	return (int)max_u64(cell_cnt,
			    min_u64(text_width(chronicle_text(chronicle, text)), NAME_MAX_CELLS));
}

/* Heads each day's rows with its date. Milliseconds are for an incident, or a brief interval. */
static void write_time(FILE *out, uint64_t unix_ns, bool has_ms, struct moment_text *last)
{
	struct moment_text now = moment_format(unix_ns);

	if (strncmp(now.text, last->text, DATE_CELLS) != 0)
		fprintf(out, "%.*s\n", DATE_CELLS, now.text);
	*last = now;
	fprintf(out, "  %.*s", CLOCK_CELLS, now.text + DATE_CELLS + 1);
	if (has_ms)
		fprintf(out, ".%03u", (unsigned int)(unix_ns / NS_PER_MS % 1000));
}

static void write_deviation(FILE *out, const struct chronicle *chronicle,
			    const struct deviation *deviation)
{
	text_print(out, chronicle_text(chronicle, deviation->service));
	if (deviation->figure == CHRONICLE_MEMORY)
		fprintf(out, ": memory %s, up from %s", size_format(deviation->amount).text,
			size_format(deviation->usual_amount).text);
	else
		fprintf(out, ": %s %s, usually %s",
			deviation->figure == CHRONICLE_BUSY ? "busy"
							    : state_names[deviation->figure].label,
			deviation->amount ? duration_format(deviation->amount).text : "none",
			deviation->usual_amount ? duration_format(deviation->usual_amount).text
						: "none");
}

static void write_mark(FILE *out, const struct chronicle *chronicle,
		       const struct chronicle_interval *row)
{
	const char *separator = "  ! ";

	for (size_t i = 0; i < min_u64(row->deviations.count, LISTED_DEVIATIONS_MAX); i++) {
		fputs(separator, out);
		write_deviation(out, chronicle, &row->deviations.items[i]);
		separator = "; ";
	}
	if (row->deviations.count > LISTED_DEVIATIONS_MAX)
		fprintf(out, "; %zu more in --json", row->deviations.count - LISTED_DEVIATIONS_MAX);
	if (row->incident_cnt) {
		fprintf(out, "%s%u %s", separator, row->incident_cnt,
			text_plural(row->incident_cnt, "incident", "incidents"));
		separator = "; ";
	}
	if (row->suppressed_cnt)
		fprintf(out, "%s%u suppressed %s", separator, row->suppressed_cnt,
			text_plural(row->suppressed_cnt, "firing", "firings"));
}

struct interval_layout {
	bool has_column[STATE_CNT];
	bool has_ms;
	int service_cells;
	struct moment_text last;
};

static void write_interval(FILE *out, const struct chronicle *chronicle,
			   const struct chronicle_interval *row, struct interval_layout *layout)
{
	write_time(out, row->period.from_unix_ns, layout->has_ms, &layout->last);
	cell_write_time(out, TIME_CELLS, row->period.to_unix_ns - row->period.from_unix_ns);
	cell_write_time(out, TIME_CELLS, row->busy_ns);
	for (int state = 0; state < STATE_CNT; state++) {
		if (layout->has_column[state])
			cell_write_time(out, TIME_CELLS, row->state_ns[state]);
	}
	fprintf(out, "%*s  ", TIME_CELLS,
		row->resident_bytes ? size_format(row->resident_bytes).text : "-");

	const char *service = row->busy_ns ? chronicle_text(chronicle, row->leading_service) : "-";

	text_print_column(out, service,
			  weight_of(row) > 0 ? layout->service_cells
					     : (int)min_u64(text_width(service), NAME_MAX_CELLS));
	write_mark(out, chronicle, row);
	fputc('\n', out);
}

/* A state that never has a hundredth of an interval's busy time would only widen the table. */
static struct interval_layout lay_out(const interval_list *rows, const struct chronicle *chronicle)
{
	struct interval_layout layout = { .has_ms = true };

	vec_for_each(at, rows) {
		const struct chronicle_interval *row = *at;

		for (int state = 0; state < STATE_CNT; state++)
			layout.has_column[state] |=
				state_is_busy(state) && row->state_ns[state] > row->busy_ns / 100;
		layout.has_column[STATE_CPU] = view_has_state(chronicle->view, STATE_CPU);
		layout.has_ms &= row->period.to_unix_ns - row->period.from_unix_ns < 2 * NS_PER_S;
		layout.service_cells = widen(layout.service_cells, chronicle, row->leading_service);
	}
	return layout;
}

static void write_intervals(FILE *out, const struct chronicle_report *report)
{
	const struct chronicle *chronicle = report->chronicle;
	interval_list rows = choose_intervals(report);
	struct interval_layout layout = lay_out(&rows, chronicle);
	size_t unusual_cnt = 0;

	fprintf(out, "Busy time by interval, in UTC\n  %-*s%*s%*s",
		CLOCK_CELLS + (layout.has_ms ? 4 : 0), "start", TIME_CELLS, "length", TIME_CELLS,
		"busy");
	for (int state = 0; state < STATE_CNT; state++) {
		if (layout.has_column[state])
			fprintf(out, "%*s", TIME_CELLS, cell_short_state_title(state));
	}
	fprintf(out, "%*s  leading service\n", TIME_CELLS, "memory");
	vec_for_each(at, &rows) {
		const struct chronicle_interval *row = *at;
		uint64_t gap_ns =
			row == chronicle->intervals.items
				? 0
				: excess_u64(row->period.from_unix_ns, row[-1].period.to_unix_ns);

		if (gap_ns >= GAP_MIN_NS)
			fprintf(out, "  (nothing was recorded for %s)\n",
				duration_format(gap_ns).text);
		write_interval(out, chronicle, row, &layout);
	}
	cell_write_omitted(out, chronicle->intervals.count - rows.count, "; --top 0 shows all");
	vec_for_each(row, &chronicle->intervals)
		unusual_cnt += weight_of(row) > 0;
	if (unusual_cnt)
		fprintf(out,
			"\n%zu of %zu %s unusual (!). For the code that ran in one, report it with "
			"--from and --to.\n",
			unusual_cnt, chronicle->intervals.count,
			text_plural(unusual_cnt, "is", "are"));
	free(rows.items);
}

static char *spell_cause(const struct chronicle *chronicle, const struct chronicle_incident *row)
{
	const struct incident *incident = &row->incident;
	char *what = incident->kind == INCIDENT_CRASH ? verdict_spell_death(incident)
		     : incident->kind == INCIDENT_RSS ? alloc_string("memory passed the limit")
		     : row->is_manual		      ? alloc_string("it was asked for")
		     : row->is_suppressed
			     ? alloc_string("-")
			     : alloc_string(state_names[incident->culprit.cause].label);
	char *text = alloc_format("%s%s%s%s%s", what, row->peer ? " on " : "",
				  chronicle_text(chronicle, row->peer), row->place ? " at " : "",
				  chronicle_text(chronicle, row->place));

	free(what);
	return text;
}

static void write_length(FILE *out, const struct incident *incident)
{
	char *text =
		alloc_format("%s%s", incident->began_earlier || incident->is_ongoing ? ">" : "",
			     duration_format(incident->duration_ns).text);

	fprintf(out, "%*s  ", TIME_CELLS, incident_is_moment(incident) ? "-" : text);
	free(text);
}

static void write_incidents(FILE *out, const struct chronicle_report *report)
{
	const struct chronicle *chronicle = report->chronicle;
	int service_cells = strlen("service"), rule_cells = strlen("rule"), cause_cells = 0;
	size_t first = first_shown_incident(report);
	struct moment_text last = { "" };
	bool has_suppressed = false;

	if (!chronicle->incidents.count) {
		bool is_narrowed =
			chronicle->conditions->count || !view_is_whole(chronicle->view) ||
			chronicle->range.from_unix_ns || chronicle->range.to_unix_ns != UINT64_MAX;

		fputs(is_narrowed ? "No incident is in that range and passes the filters.\n"
				  : "No incidents. An agent saves them if it has a --trigger.\n",
		      out);
		return;
	}
	for (size_t i = first; i < chronicle->incidents.count; i++) {
		const struct chronicle_incident *row = &chronicle->incidents.items[i];
		char *cause = spell_cause(chronicle, row);

		service_cells = widen(service_cells, chronicle, row->service);
		rule_cells = widen(rule_cells, chronicle, row->rule);
		cause_cells =
			(int)min_u64(max_u64(cause_cells, text_width(cause)), 3UL * NAME_MAX_CELLS);
		free(cause);
	}
	fprintf(out, "Incidents, in UTC\n  %-*s  %-*s  %-*s%*s  %-*s  file\n", CLOCK_CELLS + 4,
		"time", service_cells, "service", rule_cells, "rule", TIME_CELLS, "length",
		cause_cells, "cause");
	cell_write_omitted(out, first, " before these; --top 0 shows all");
	for (size_t i = first; i < chronicle->incidents.count; i++) {
		const struct chronicle_incident *row = &chronicle->incidents.items[i];
		char *cause = spell_cause(chronicle, row);

		write_time(out, incident_time_unix_ns(&row->incident), true, &last);
		fputs("  ", out);
		text_print_column(out,
				  row->is_manual ? "-" : chronicle_text(chronicle, row->service),
				  service_cells);
		fputs("  ", out);
		text_print_column(out, row->is_manual ? "-" : chronicle_text(chronicle, row->rule),
				  rule_cells);
		write_length(out, &row->incident);
		text_print_column(out, cause, (int)max_u64(cause_cells, strlen("cause")));
		fputs("  ", out);
		text_print(out, row->is_suppressed ? "(suppressed)"
						   : chronicle_text(chronicle, row->path));
		fputc('\n', out);
		has_suppressed |= row->is_suppressed;
		free(cause);
	}
	if (has_suppressed)
		fputs("\nFor the cause of a suppressed firing, report its time and service with "
		      "--from, --to and --where.\n",
		      out);
}

void chronicle_write_text(FILE *out, const struct chronicle_report *report)
{
	if (report->has_intervals)
		write_intervals(out, report);
	if (report->has_intervals && report->has_incidents)
		fputc('\n', out);
	if (report->has_incidents)
		write_incidents(out, report);
}

static void put_interval(json_object *entry, const struct chronicle *chronicle,
			 const struct chronicle_interval *row)
{
	json_put_text(entry, "value", moment_format(row->period.from_unix_ns).text);
	json_put_amount(entry, "start", row->period.from_unix_ns);
	json_put_amount(entry, "duration", row->period.to_unix_ns - row->period.from_unix_ns);
	json_put_amount(entry, "total",
			row->busy_ns + row->state_ns[STATE_IDLE] + row->state_ns[STATE_PARKED]);
	json_put_amount(entry, "cpu_total", row->state_ns[STATE_CPU] + row->state_ns[STATE_GC]);
	json_put_amount(entry, "busy", row->busy_ns);
	states_put_json(entry, chronicle->view, row->state_ns);
	json_put_amount(entry, "memory", row->resident_bytes);
	json_put_optional_text(entry, "service", chronicle_text(chronicle, row->leading_service));
	json_put_amount(entry, "incidents", row->incident_cnt);
	json_put_amount(entry, "suppressed", row->suppressed_cnt);
	json_put_bool(entry, "unusual", weight_of(row) > 0);

	json_object *list = json_put_array(entry, "deviations");

	vec_for_each(deviation, &row->deviations) {
		json_object *details = json_append_object(list);

		json_put_text(details, "service", chronicle_text(chronicle, deviation->service));
		json_put_text(details, "figure",
			      deviation->figure == CHRONICLE_MEMORY ? "memory"
			      : deviation->figure == CHRONICLE_BUSY
				      ? "busy"
				      : state_names[deviation->figure].key);
		json_put_amount(details, "amount", deviation->amount);
		json_put_amount(details, "usual", deviation->usual_amount);
	}
}

static void put_incident(json_object *entry, const struct chronicle *chronicle,
			 const struct chronicle_incident *row)
{
	const struct incident *incident = &row->incident;
	bool has_cause = !row->is_manual && !row->is_suppressed;

	json_put_amount(entry, "time", incident_time_unix_ns(incident));
	json_put_amount(entry, "start", incident->start_unix_ns);
	json_put_amount(entry, "duration", incident->duration_ns);
	json_put_bool(entry, "ongoing", incident->is_ongoing);
	json_put_text(entry, "kind",
		      row->is_manual ? "manual" : incident_kind_names[incident->kind]);
	json_put_optional_text(entry, "rule", chronicle_text(chronicle, row->rule));
	json_put_optional_text(entry, "service", chronicle_text(chronicle, row->service));
	json_put_amount(entry, "pid", row->pid);
	json_put_amount(entry, "signal", incident->signal);
	json_put_optional_text(entry, "cause",
			       has_cause ? state_names[incident->culprit.cause].key : "");
	json_put_optional_text(entry, "on", chronicle_text(chronicle, row->peer));
	json_put_optional_text(entry, "place", chronicle_text(chronicle, row->place));
	json_put_bool(entry, "suppressed", row->is_suppressed);
	json_put_optional_text(entry, "file", chronicle_text(chronicle, row->path));
}

void chronicle_write_json(FILE *out, const struct chronicle_report *report)
{
	const struct chronicle *chronicle = report->chronicle;
	json_object *root = json_object_new_object();

	json_put_number(root, "version", REPORT_JSON_VERSION);
	json_put_text(root, "unit", "nanoseconds");
	if (report->has_intervals) {
		interval_list rows = choose_intervals(report);

		json_put_text(root, "by", "time");

		json_object *list = json_put_array(root, "groups");

		vec_for_each(row, &rows)
			put_interval(json_append_object(list), chronicle, *row);
		free(rows.items);
	}
	if (report->has_incidents) {
		json_object *list = json_put_array(root, "incidents");

		for (size_t i = first_shown_incident(report); i < chronicle->incidents.count; i++)
			put_incident(json_append_object(list), chronicle,
				     &chronicle->incidents.items[i]);
	}
	json_finish(out, root);
}
