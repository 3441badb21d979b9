#include "formats/diff_report.h"

#include "formats/cells.h"
#include "formats/memory_report.h"
#include "formats/coverage.h"
#include "formats/remarks.h"
#include "formats/report.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>

#define DIFF_JSON_VERSION 1

const char *const side_names[SIDE_CNT] = { "before", "after" };

struct row {
	const struct change *change;
	const struct function_change *function;
};

typedef VEC(struct row) row_list;

static int real_and_largest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int by_change =
		compare_numbers(change_is_noise(a->change), change_is_noise(b->change))
			?: compare_numbers(fabs(b->change->points), fabs(a->change->points));

	return by_change ?: compare_numbers(a->function, b->function);
}

static row_list list_rows(const struct diff *diff, bool by_total, double min_points)
{
	row_list rows = { 0 };

	table_for_each(const struct function_change, function, &diff->functions) {
		const struct change *change = by_total ? &function->total : &function->self;

		if (fabs(change->points) >= min_points)
			vec_push(&rows, (struct row){ change, function });
	}
	vec_sort(&rows, real_and_largest_first);
	return rows;
}

static void write_titles(FILE *out, const char *heading, const char *name_title)
{
	fprintf(out, "\n%s\n%*s%*s  %7s  %-14s %s\n", heading, TIME_CELLS, side_names[SIDE_BEFORE],
		TIME_CELLS, side_names[SIDE_AFTER], "points", "margin", name_title);
}

static struct duration_text spell_side(const struct diff *diff, const struct change *change,
				       enum side side)
{
	double amount = diff_normalise(diff, (double)change->time_ns[side], side);
	struct duration_text out =
		cell_format_time((uint64_t)fmin(round(amount * NS_PER_S), (double)INT64_MAX));

	if (diff->divisor == DIVISOR_TOTAL && change->time_ns[side])
		snprintf(out.text, sizeof(out.text), "%.1f%%", 100 * amount);
	else if (diff->profiles[side]->counts_bytes && change->time_ns[side])
		out = cell_spell_amount(
			diff->profiles[side],
			(uint64_t)fmin(round(amount * NS_PER_S), (double)INT64_MAX));
	else if (diff->profiles[side]->counts_samples && change->time_ns[side])
		snprintf(out.text, sizeof(out.text), "%" PRIu64, change->time_ns[side]);
	return out;
}

struct figures_text diff_describe_figures(const struct diff *diff)
{
	struct figures_text out = {
		"Figures are shares of each side's total, since there is no duration."
	};

	if (diff->profiles[SIDE_BEFORE]->counts_bytes)
		snprintf(out.text, sizeof(out.text), "Figures are bytes %s%s.",
			 memory_measure_title(diff->profiles[SIDE_BEFORE]->memory_measure),
			 diff->divisor == DIVISOR_NONE ? "" : ", for each second of the capture");
	else if (diff->divisor != DIVISOR_TOTAL)
		snprintf(out.text, sizeof(out.text), "%s on the %s clock, for %s.",
			 diff->profiles[SIDE_BEFORE]->counts_samples ? "Figures are samples"
								     : "Times are",
			 view_clock_label(diff->view),
			 diff->divisor == DIVISOR_NONE ? "each whole run"
						       : "each second of the capture");
	return out;
}

static void write_row(FILE *out, const struct diff *diff, const struct change *change,
		      const char *name)
{
	for (int side = 0; side < SIDE_CNT; side++)
		fprintf(out, " %*s", TIME_CELLS - 1, spell_side(diff, change, side).text);
	fprintf(out, "  %+7.1f  ", change->points);
	if (change->noise_points > 0)
		fprintf(out, "%6.1f %-7s ", change->noise_points,
			change_is_noise(change) ? "(noise)" : "");
	else
		fprintf(out, "%6s %-7s ", "-", "");
	text_print(out, name);
	fputc('\n', out);
}

static void write_functions(FILE *out, const struct diff_report *report, bool by_total)
{
	row_list rows = list_rows(report->diff, by_total, CHANGE_SHOWN_MIN_POINTS);
	size_t row_cnt = report_row_cnt(rows.count, report->row_limit);

	static const char *const titles[2][2] = {
		{ "Functions by change in self time", "Functions by change in total time" },
		{ "Functions by change in their own bytes", "Functions by change in total bytes" },
	};

	write_titles(out, titles[report->diff->profiles[SIDE_BEFORE]->counts_bytes][by_total],
		     "function");
	for (size_t i = 0; i < row_cnt; i++)
		write_row(out, report->diff, rows.items[i].change,
			  diff_string(report->diff, rows.items[i].function->key));
	cell_write_omitted(out, rows.count - row_cnt, "; --top 0 lists all");
	if (!rows.count)
		fputs("  none changed\n", out);
	free(rows.items);
}

char *diff_describe_side(const struct diff_report *report, enum side side)
{
	const struct profile *profile = report->diff->profiles[side];
	const char *separator = "; estimated: ";
	char *text;
	size_t text_sz;
	FILE *out = open_memstream(&text, &text_sz);

	if (!out)
		return alloc_string(report->paths[side]);
	fprintf(out, "%s, %s", report->paths[side],
		profile->duration_ns
			? duration_format(profile->duration_ns).text
			: cell_spell_amount(profile, report->diff->base_ns[side]).text);
	if (!profile->duration_ns)
		fputs(" in all", out);
	if (diff_lacks_margins(report->diff, side))
		fputs("; no sample counts, so no margins", out);
	table_for_each(const struct remark, remark, &profile->estimated) {
		fprintf(out, "%s%s", separator, profile_string(profile, remark->key));
		separator = ", ";
	}
	separator = "; lost: ";
	table_for_each(const struct loss, loss, &profile->losses) {
		fprintf(out, "%s%" PRIu64 " %s", separator, loss->count,
			profile_string(profile, loss->key));
		separator = ", ";
	}
	if (profile->notes.count)
		fputs("; its report has notes", out);
	fclose(out);
	return text;
}

void diff_write_text(FILE *out, const struct diff_report *report)
{
	const struct diff *diff = report->diff;

	for (int side = 0; side < SIDE_CNT; side++) {
		char *text = diff_describe_side(report, side);

		fprintf(out, "%-6s  ", side_names[side]);
		text_print(out, text);
		fputc('\n', out);
		free(text);
	}
	fprintf(out,
		"\n%s\nA point is 1%% of the total %s. A change within its margin may be sampling "
		"noise.\n",
		diff_describe_figures(diff).text, diff->base_ns[SIDE_BEFORE] ? "before" : "after");

	bool has_states = !diff->profiles[SIDE_BEFORE]->counts_bytes;

	write_titles(out, has_states ? "Change by state" : "Change", has_states ? "state" : "");
	for (int state = 0; has_states && state < view_state_cnt(diff->view); state++) {
		const struct change *change = &diff->states[state];

		if (change->time_ns[SIDE_BEFORE] || change->time_ns[SIDE_AFTER])
			write_row(out, diff, change,
				  profile_state_label(diff->profiles[SIDE_BEFORE], state));
	}
	write_row(out, diff, &diff->total, "total");
	write_functions(out, report, false);
	write_functions(out, report, true);
}

static void put_change(json_object *parent, const char *key, const struct change *change)
{
	json_object *object = json_put_object(parent, key);

	for (int side = 0; side < SIDE_CNT; side++)
		json_put_amount(object, side_names[side], change->time_ns[side]);
	json_object_object_add(object, "points", json_object_new_double(change->points));
	json_object_object_add(object, "margin", json_object_new_double(change->noise_points));
	json_put_bool(object, "is_noise", change_is_noise(change));
}

static void put_side(json_object *root, const struct diff_report *report, enum side side)
{
	const struct profile *profile = report->diff->profiles[side];
	json_object *object = json_put_object(root, side_names[side]);

	json_put_text(object, "path", report->paths[side]);
	json_put_amount(object, "duration", profile->duration_ns);
	coverage_put_json(object, &profile->coverage);
	remarks_put_json(object, profile);
	remarks_put_losses_json(object, profile);
}

void diff_write_json(FILE *out, const struct diff_report *report)
{
	const struct diff *diff = report->diff;
	json_object *root = json_object_new_object();
	row_list rows = list_rows(diff, false, 0);

	json_put_number(root, "version", DIFF_JSON_VERSION);
	json_put_text(root, "clock", view_clock_key(diff->view->clock));
	json_put_text(root, "unit", cell_unit(diff->profiles[SIDE_BEFORE]));
	json_put_text(root, "divided_by",
		      diff->divisor == DIVISOR_NONE    ? "none"
		      : diff->divisor == DIVISOR_TOTAL ? "total"
						       : "duration");
	for (int side = 0; side < SIDE_CNT; side++)
		put_side(root, report, side);
	put_change(root, "total", &diff->total);

	json_object *states = json_put_object(root, "states");
	json_object *functions = json_put_array(root, "functions");

	for (int state = 0; state < view_state_cnt(diff->view); state++)
		put_change(states, state_names[state].key, &diff->states[state]);
	for (size_t i = 0; i < report_row_cnt(rows.count, report->row_limit); i++) {
		const struct function_change *function = rows.items[i].function;
		json_object *object = json_append_object(functions);

		json_put_text(object, "name", diff_string(diff, function->name));
		json_put_text(object, "short_file", diff_string(diff, function->short_file));
		put_change(object, "self", &function->self);
		put_change(object, "total", &function->total);
	}
	free(rows.items);
	json_finish(out, root);
}
