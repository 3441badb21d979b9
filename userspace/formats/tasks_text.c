#include "formats/tasks.h"

#include "analysis/pattern.h"
#include "formats/cells.h"
#include "formats/place.h"

#include <inttypes.h>

#define LISTED_WAITS_MAX 3
#define COUNT_CELLS 8
#define STEP_CELLS 14

static void write_spelling(FILE *out, char *spelling)
{
	fputs(spelling, out);
	free(spelling);
}

static void write_count(FILE *out, const struct profile *profile, const char *text)
{
	if (profile_has_counts(profile))
		fprintf(out, " %*s", COUNT_CELLS - 1, text);
}

/* Its time stands under that of the task which it is a part of. */
static void write_wait(FILE *out, const struct profile *profile, const struct task_wait *wait)
{
	bool is_await = wait->key.state == STATE_AWAITING;
	int before_cells = TIME_CELLS * (is_await ? 2 : 1);

	write_count(out, profile, "");
	fprintf(out, "%*s", before_cells, "");
	cell_write_amount(out, profile, TIME_CELLS, wait->time_ns);
	fprintf(out, "%*s    ", TIME_CELLS * 3 - before_cells + STEP_CELLS, "");
	if (wait->key.place.function == NO_FUNCTION) {
		fprintf(out, "%s at any line\n", state_names[wait->key.state].frame);
		return;
	}
	write_spelling(out, pattern_spell_place(profile, wait->key.place));
	if (is_await)
		fputs(wait->key.callee == NO_FUNCTION ? " awaits a future or task" : " awaits",
		      out);
	else
		fprintf(out, " blocks (%s)%s", state_names[wait->key.state].label,
			wait->key.callee == NO_FUNCTION ? "" : " in");
	if (wait->key.callee != NO_FUNCTION) {
		fputc(' ', out);
		write_spelling(out, pattern_spell_function(profile, wait->key.callee));
	}
	fputc('\n', out);
}

/* Those under 1% of the row's time of their kind would only crowd the table. */
static void write_waits(FILE *out, const struct report *report, const task_waits *waits,
			uint64_t whole_ns)
{
	for (size_t i = 0; i < waits->count; i++) {
		if (report->row_limit &&
		    (i == LISTED_WAITS_MAX || cell_percent(waits->items[i].time_ns, whole_ns) < 1))
			break;
		write_wait(out, report->summary->profile, &waits->items[i]);
	}
}

static void write_row(FILE *out, const struct report *report, const struct task_row *row)
{
	const struct profile *profile = report->summary->profile;
	char count[24] = "-";

	if (row->task_cnt)
		snprintf(count, sizeof(count), "%" PRIu64, row->task_cnt);
	write_count(out, profile, count);
	cell_write_amount(out, profile, TIME_CELLS, row->running_ns);
	cell_write_amount(out, profile, TIME_CELLS, row->off_cpu_ns);
	cell_write_amount(out, profile, TIME_CELLS, row->awaiting_ns);
	cell_write_amount(out, profile, TIME_CELLS, row->executor_ns);
	cell_write_time(out, STEP_CELLS, row->longest_step_ns);
	fputs("  ", out);
	if (row->task == NO_FUNCTION)
		fputs(FRAME_NAME_UNKNOWN, out);
	else
		write_spelling(out, pattern_spell_function(profile, row->task));
	if (row->coroutine != NO_FUNCTION) {
		fputs("  ", out);
		write_spelling(out, pattern_spell_function(profile, row->coroutine));
	}
	fputc('\n', out);
	write_waits(out, report, &row->blocks, row->running_ns);
	write_waits(out, report, &row->awaits, row->awaiting_ns);
}

void tasks_write_text(FILE *out, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	size_t row_cnt = report_row_cnt(report->tasks.count, report->row_limit);

	fputs("\nTasks (a running task holds up its loop, on a CPU or off it)\n", out);
	if (!row_cnt) {
		fputs("  none\n", out);
		return;
	}
	if (profile_is_estimated(profile, "awaiting"))
		fputs("  Awaiting is estimated from samples.\n", out);
	if (profile_is_estimated(profile, "longest_step"))
		fputs("  The longest step is the longest that was seen, so it is a lower bound.\n",
		      out);
	write_count(out, profile, "tasks");
	fprintf(out, "%*s%*s%*s%*s%*s  task and coroutine\n", TIME_CELLS, "running", TIME_CELLS,
		"off CPU", TIME_CELLS, "awaiting", TIME_CELLS, "executor", STEP_CELLS,
		"longest step");
	for (size_t i = 0; i < row_cnt; i++)
		write_row(out, report, &report->tasks.items[i]);
	cell_write_omitted(out, report->tasks.count - row_cnt, "; --top 0 shows all");
}
