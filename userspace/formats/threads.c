#include "formats/threads.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

#define NAME_MAX_CELLS 32

struct thread_table {
	const struct summary *summary;
	struct thread_row *rows;
	size_t row_cnt;
	int name_cells;
	bool shows_pids;
};

struct thread_row *threads_in_order(const struct report *report)
{
	const struct summary *summary = report->summary;
	struct thread_row *rows =
		alloc_copy(summary->threads.items, summary->threads.count * sizeof(*rows));

	if (report->by_thread)
		order_threads(rows, summary->threads.count, summary->profile, report->order);
	return rows;
}

/* Prints the titles of the columns that write_identity() fills. */
static struct thread_table start_table(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	struct thread_table table = {
		.summary = summary,
		.rows = threads_in_order(report),
		.row_cnt = report_row_cnt(summary->threads.count, report->row_limit),
		.name_cells = (int)strlen("name"),
		.shows_pids = summary->processes.count > 1,
	};

	for (size_t i = 0; i < table.row_cnt; i++) {
		const struct thread *thread =
			profile_thread(summary->profile, table.rows[i].thread);
		int cells = text_width(profile_string(summary->profile, thread->name));

		table.name_cells = (int)min_u64(max_u64(table.name_cells, cells), NAME_MAX_CELLS);
	}
	fprintf(out, "\nThreads\n  %-*s%s %7s", table.name_cells, "name",
		table.shows_pids ? "     PID" : "", "TID");
	return table;
}

static void write_identity(FILE *out, const struct thread_table *table,
			   const struct thread_row *row)
{
	const struct profile *profile = table->summary->profile;
	const struct thread *thread = profile_thread(profile, row->thread);
	const struct process *process = profile_process(profile, thread->key.process);

	fputs("  ", out);
	text_print_column(out, profile_string(profile, thread->name), table->name_cells);
	if (table->shows_pids && profile_is_other_program(profile, process))
		fprintf(out, " %7s", "-");
	else if (table->shows_pids)
		fprintf(out, " %7" PRIu64, process->key.pid);
	if (thread->key.tid)
		fprintf(out, " %7u", thread->key.tid);
	else
		fprintf(out, " %7s", "-");
}

static void end_table(FILE *out, struct thread_table *table)
{
	cell_write_omitted(out, table->summary->threads.count - table->row_cnt,
			   "; --top 0 shows all");
	free(table->rows);
}

void threads_write_states(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	struct thread_table table = start_table(out, report);

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (summary->state_ns[state])
			fprintf(out, "%*s", TIME_CELLS, cell_state_title(summary->profile, state));
	}
	fputc('\n', out);
	for (size_t i = 0; i < table.row_cnt; i++) {
		write_identity(out, &table, &table.rows[i]);
		for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
			if (summary->state_ns[state])
				cell_write_amount(out, summary->profile, TIME_CELLS,
						  table.rows[i].state_ns[state]);
		}
		fputc('\n', out);
	}
	end_table(out, &table);
}

void threads_write_overview(FILE *out, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	struct clock_columns columns = cell_clock_columns(profile, report->summary->view);
	bool is_traced = profile_has_counts(profile);
	bool has_switches = profile->kind != PROFILE_IMPORTED && !profile->coverage.is_cut;
	struct thread_table table = start_table(out, report);

	for (size_t column = 0; column < columns.count; column++)
		fprintf(out, "%*s", TIME_CELLS, columns.titles[column]);
	fprintf(out, "%s%s\n", has_switches ? "  scheduled" : "",
		is_traced ? "  last function" : "");
	for (size_t i = 0; i < table.row_cnt; i++) {
		const struct thread_row *row = &table.rows[i];

		write_identity(out, &table, row);
		for (size_t column = 0; column < columns.count; column++)
			cell_write_amount(
				out, profile, TIME_CELLS,
				clock_times_on(thread_row_times(row), columns.clocks[column]));
		if (has_switches)
			fprintf(out, " %10" PRIu64,
				profile_thread(profile, row->thread)->switch_cnt);
		fputs(is_traced ? "  " : "\n", out);
		if (is_traced)
			place_write_function(out, profile, row->last_function);
	}
	end_table(out, &table);
}
