#include "formats/threads.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define NAME_MAX_CELLS 32
#define GROUP_MIN_CNT 3

/* A thread, or the sum of those whose names differ only in numbers. */
struct shown_row {
	struct thread_row sums;
	char *name;
	size_t thread_cnt;
};

struct thread_table {
	const struct summary *summary;
	VEC(struct shown_row) rows;
	size_t row_cnt; /* of those that are shown */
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

static const char *name_of(const struct summary *summary, const struct thread_row *row)
{
	return profile_string(summary->profile,
			      profile_thread(summary->profile, row->thread)->name);
}

static uint32_t intern_without_numbers(struct string_pool *names, const char *name)
{
	char *text = alloc_string(name), *end = text;

	for (const char *at = name; *at; at++) {
		if (!isdigit((unsigned char)*at))
			*end++ = *at;
		else if (!isdigit((unsigned char)at[1]))
			*end++ = '*';
	}
	*end = '\0';

	uint32_t index = string_pool_intern(names, text);

	free(text);
	return index;
}

static int most_cpu_first(const void *left, const void *right)
{
	const struct thread_row *a = left, *b = right;

	return compare_numbers(thread_row_times(b).cpu_ns, thread_row_times(a).cpu_ns) ?: compare_numbers(b->total_ns, a->total_ns) ?: compare_numbers(a->thread, b->thread);
}

static void list_rows(struct thread_table *table, const struct thread_row *rows, bool groups)
{
	size_t thread_cnt = table->summary->threads.count;
	uint32_t *kinds = alloc_zeroed(thread_cnt, sizeof(*kinds));
	struct {
		size_t thread_cnt;
		size_t row_plus_one;
	} *likes = alloc_zeroed(thread_cnt + 1, sizeof(*likes));
	struct string_pool names;

	string_pool_init(&names);
	for (size_t i = 0; groups && i < thread_cnt; i++) {
		kinds[i] = intern_without_numbers(&names, name_of(table->summary, &rows[i]));
		likes[kinds[i]].thread_cnt++;
	}
	for (size_t i = 0; i < thread_cnt; i++) {
		size_t like_cnt = likes[kinds[i]].thread_cnt,
		       *row_plus_one = &likes[kinds[i]].row_plus_one;

		if (like_cnt < GROUP_MIN_CNT) {
			vec_push(&table->rows,
				 (struct shown_row){
					 rows[i], alloc_string(name_of(table->summary, &rows[i])),
					 1 });
		} else if (!*row_plus_one) {
			vec_push(&table->rows,
				 (struct shown_row){ rows[i],
						     alloc_format("%zu x %s", like_cnt,
								  string_pool_at(&names, kinds[i])),
						     like_cnt });
			*row_plus_one = table->rows.count;
		} else if (table->rows.items) {
			struct thread_row *sums = &table->rows.items[*row_plus_one - 1].sums;

			for (int state = 0; state < SAMPLE_STATE_CNT; state++)
				sums->state_ns[state] += rows[i].state_ns[state];
			sums->total_ns += rows[i].total_ns;
		}
	}
	if (table->rows.count < thread_cnt)
		vec_sort(&table->rows, most_cpu_first);
	string_pool_free(&names);
	free(likes);
	free(kinds);
}

/* Prints the titles of the columns that write_identity() fills. */
static struct thread_table start_table(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	struct thread_table table = {
		.summary = summary,
		.name_cells = (int)strlen("name"),
		.shows_pids = summary->processes.count > 1,
	};
	struct thread_row *rows = threads_in_order(report);

	list_rows(&table, rows, !report->by_thread && report->row_limit);
	free(rows);
	table.row_cnt = report_row_cnt(table.rows.count, report->row_limit);
	for (size_t i = 0; i < table.row_cnt; i++)
		table.name_cells = (int)min_u64(
			max_u64(table.name_cells, text_width(table.rows.items[i].name)),
			NAME_MAX_CELLS);
	fprintf(out, "\nThreads\n  %-*s%s %7s", table.name_cells, "name",
		table.shows_pids ? "     PID" : "", "TID");
	return table;
}

static void write_id(FILE *out, const struct shown_row *row, uint64_t id)
{
	if (id && row->thread_cnt == 1)
		fprintf(out, " %7" PRIu64, id);
	else
		fprintf(out, " %7s", "-");
}

static void write_identity(FILE *out, const struct thread_table *table, const struct shown_row *row)
{
	const struct profile *profile = table->summary->profile;
	const struct thread *thread = profile_thread(profile, row->sums.thread);

	fputs("  ", out);
	text_print_column(out, row->name, table->name_cells);
	if (table->shows_pids)
		write_id(out, row, profile_process(profile, thread->key.process)->key.pid);
	write_id(out, row, thread->key.tid);
}

static void end_table(FILE *out, struct thread_table *table)
{
	cell_write_omitted(out, table->rows.count - table->row_cnt, "; --top 0 shows all");
	vec_for_each(row, &table->rows)
		free(row->name);
	free(table->rows.items);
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
		write_identity(out, &table, &table.rows.items[i]);
		for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
			if (summary->state_ns[state])
				cell_write_amount(out, summary->profile, TIME_CELLS,
						  table.rows.items[i].sums.state_ns[state]);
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
		const struct thread_row *row = &table.rows.items[i].sums;

		write_identity(out, &table, &table.rows.items[i]);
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
