#include "formats/breakdowns.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "util/text.h"

#include <inttypes.h>

/* Past this, a row gives its depth as a number. */
#define INDENT_MAX_LEVELS 40
#define COUNT_CELLS 10

static void write_time_titles(FILE *out, const struct report *report)
{
	struct clock_columns columns =
		cell_clock_columns(report->summary->profile, report->summary->view);

	for (size_t i = 0; i < columns.count; i++)
		fprintf(out, "%*s %6s", TIME_CELLS, columns.titles[i], "%");
}

static void write_times(FILE *out, const struct report *report, struct clock_times times)
{
	const struct summary *summary = report->summary;
	struct clock_columns columns = cell_clock_columns(summary->profile, summary->view);

	for (size_t i = 0; i < columns.count; i++) {
		uint64_t time_ns = clock_times_on(times, columns.clocks[i]);

		cell_write_amount(out, summary->profile, TIME_CELLS, time_ns);
		fprintf(out, " %5.1f%%",
			cell_percent(time_ns,
				     clock_times_on(summary_times(summary), columns.clocks[i])));
	}
	fputs("  ", out);
}

static void write_buckets(FILE *out, const struct report *report)
{
	fprintf(out, "\n%s by component\n",
		report->summary->profile->counts_bytes ? "Bytes" : "Time");
	write_time_titles(out, report);
	fputs("  bucket\n", out);
	vec_for_each(bucket, &report->buckets) {
		write_times(out, report, bucket->times);
		text_print(out, bucket->name);
		fputc('\n', out);
	}
}

/* The time of a small wait or collection stays in the total of the row above. */
static branch_list list_shown_branches(const struct report *report)
{
	branch_list list = function_tree_list(report->tree);
	size_t shown_cnt = 0;

	vec_for_each(branch, &list) {
		if (!report->is_folded || !function_tree_is_small(report->tree, *branch))
			list.items[shown_cnt++] = *branch;
	}
	list.count = shown_cnt;
	return list;
}

static void write_branch(FILE *out, const struct report *report, const struct branch *branch)
{
	const struct profile *profile = report->tree->profile;

	if (profile_has_counts(report->summary->profile) && branch->call_cnt)
		fprintf(out, "%*" PRIu64, COUNT_CELLS, branch->call_cnt);
	else if (profile_has_counts(report->summary->profile))
		fprintf(out, "%*s", COUNT_CELLS, "-");
	write_times(out, report, branch->total);
	for (uint32_t level = 1; level < branch->depth && level <= INDENT_MAX_LEVELS; level++)
		fputs("| ", out);
	if (branch->depth > INDENT_MAX_LEVELS + 1)
		fprintf(out, "(%u) ", branch->depth);
	if (branch->key.function == NO_FUNCTION)
		fprintf(out, "%s\n", state_names[branch->key.state].frame);
	else
		place_write_function(out, profile, branch->key.function);
}

static void write_tree(FILE *out, const struct report *report)
{
	branch_list list = list_shown_branches(report);

	fprintf(out, "\nCall tree%s\n",
		report->is_folded ? " (folded; --show-all has every frame)" : "");
	if (profile_has_counts(report->summary->profile))
		fprintf(out, "%*s", COUNT_CELLS, "calls");
	write_time_titles(out, report);
	fputs("  function\n", out);
	vec_for_each(branch, &list)
		write_branch(out, report, *branch);
	free(list.items);
}

void breakdowns_write_text(FILE *out, const struct report *report)
{
	if (report->buckets.count)
		write_buckets(out, report);
	if (report->tree)
		write_tree(out, report);
}

/* Flat, since a stack can be deeper than JSON readers nest. */
static void put_tree(json_object *root, const struct report *report)
{
	const struct profile *profile = report->tree->profile;
	json_object *rows = json_put_array(root, "tree");
	branch_list list = list_shown_branches(report);

	vec_for_each(at, &list) {
		const struct branch *branch = *at;
		json_object *row =
			branch->key.function == NO_FUNCTION
				? place_new_label_json(state_names[branch->key.state].frame)
				: place_new_function_json(profile, branch->key.function);

		json_put_number(row, "depth", branch->depth - 1);
		json_put_amount(row, "total", branch->total.view_ns);
		json_put_amount(row, "cpu_total", branch->total.cpu_ns);
		if (profile_has_counts(report->summary->profile)) {
			json_put_amount(row, "calls", branch->call_cnt);
			json_put_amount(row, "resumes", branch->resume_cnt);
		}
		json_object_array_add(rows, row);
	}
	free(list.items);
}

void breakdowns_put_json(json_object *root, const struct report *report)
{
	json_object *buckets = report->buckets.count ? json_put_object(root, "buckets") : NULL;

	vec_for_each(bucket, &report->buckets)
		json_put_amount(buckets, bucket->name, bucket->times.view_ns);
	if (report->tree)
		put_tree(root, report);
}
