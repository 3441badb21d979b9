#include "formats/groups_table.h"

#include "analysis/labels.h"
#include "formats/cells.h"
#include "formats/requests_table.h"
#include "formats/states_json.h"
#include "portable.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

#define VALUE_MAX_CELLS 160

/* The clocks' own columns have the CPU. */
static bool has_column(const struct summary *summary, int state)
{
	return state != STATE_CPU && summary->state_ns[state];
}

static void write_titles(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	struct clock_columns columns = cell_clock_columns(summary->profile, summary->view);

	fprintf(out, "\n%s by ", cell_quantity_title(summary->profile));
	text_print(out, report->groups.by);
	fputc('\n', out);
	for (size_t column = 0; column < columns.count; column++)
		fprintf(out, "%*s%s", TIME_CELLS, columns.titles[column], column ? "" : "      %");
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (has_column(summary, state))
			fprintf(out, "%*s", TIME_CELLS, cell_state_title(summary->profile, state));
	}
	if (!report->groups.is_by_endpoint)
		fprintf(out, "%*s", TIME_CELLS, report->groups.is_by_process ? "PID" : "processes");
	fputs("  ", out);
	text_print(out, report->groups.is_by_process ? LABEL_COMMAND : report->groups.by);
	fputc('\n', out);
}

/* `number` is a pid or a count, or 0 for neither. */
static void write_figures(FILE *out, const struct report *report, const struct group *group,
			  uint64_t number)
{
	const struct summary *summary = report->summary;
	struct clock_columns columns = cell_clock_columns(summary->profile, summary->view);

	for (size_t column = 0; column < columns.count; column++) {
		enum view_clock clock = columns.clocks[column];
		uint64_t time_ns = clock_times_on(group->times, clock);

		cell_write_amount(out, summary->profile, TIME_CELLS, time_ns);
		if (!column)
			fprintf(out, " %5.1f%%",
				cell_percent(time_ns,
					     clock_times_on(summary_times(summary), clock)));
	}
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (has_column(summary, state))
			cell_write_amount(out, summary->profile, TIME_CELLS,
					  group->state_ns[state]);
	}
	if (report->groups.is_by_endpoint)
		fputs("  ", out);
	else if (number)
		fprintf(out, "%*" PRIu64 "  ", TIME_CELLS, number);
	else
		fprintf(out, "%*s  ", TIME_CELLS, "-");
}

static void write_row(FILE *out, const struct report *report, const struct group *group)
{
	const struct groups *groups = &report->groups;
	const struct profile *profile = report->summary->profile;
	char *name = group_lacks_label(groups, group) ? alloc_format("(no %s)", groups->by)
						      : alloc_string(group->value);

	write_figures(out, report, group,
		      groups->is_by_process ? profile_process(profile, group->process)->key.pid
					    : group->process_cnt);
	labels_shorten(groups->by, name);
	text_print_column(out, name, (int)min_u64(text_width(name), VALUE_MAX_CELLS));
	fputc('\n', out);
	free(name);
}

void groups_write_text(FILE *out, const struct report *report)
{
	const struct groups *groups = &report->groups;
	const struct group *unlabelled = NULL;
	struct group rest = { 0 }, all = { 0 };
	size_t shown_cnt = 0, omitted_cnt = 0;

	write_titles(out, report);
	vec_for_each(group, &groups->rows) {
		group_add(&all, group);
		if (group_lacks_label(groups, group)) {
			unlabelled = group;
		} else if (!report->row_limit || shown_cnt++ < report->row_limit) {
			write_row(out, report, group);
		} else {
			group_add(&rest, group);
			omitted_cnt++;
		}
	}
	if (omitted_cnt) {
		write_figures(out, report, &rest, groups->is_by_process ? 0 : rest.process_cnt);
		fprintf(out, "(%zu more; --top 0 shows all)\n", omitted_cnt);
	}
	if (unlabelled)
		write_row(out, report, unlabelled);
	write_figures(out, report, &all, groups->is_by_process ? 0 : all.process_cnt);
	fputs("(total)\n", out);
	cell_write_awaiting_remark(out, report->summary);
}

void groups_put_json(json_object *root, const struct report *report)
{
	const struct groups *groups = &report->groups;
	const struct summary *summary = report->summary;

	json_put_text(root, "by", groups->by);

	json_object *list = json_put_array(root, "groups");

	vec_for_each(group, &groups->rows) {
		json_object *row = json_append_object(list);

		if (group_lacks_label(groups, group))
			json_put_null(row, "value");
		else
			json_put_text(row, "value", group->value);
		if (groups->is_by_process)
			json_put_amount(row, "pid",
					profile_process(summary->profile, group->process)->key.pid);
		json_put_amount(row, "processes", group->process_cnt);
		json_put_amount(row, "threads", group->thread_cnt);
		json_put_amount(row, "total", group->times.view_ns);
		json_put_amount(row, "cpu_total", group->times.cpu_ns);
		states_put_json(row, summary->view, group->state_ns);
		if (groups->is_by_endpoint && summary->profile->has_requests)
			requests_put_figures(row, &group->requests);
	}
}
