#include "formats/report.h"

#include "analysis/task_view.h"
#include "formats/breakdowns.h"
#include "formats/cells.h"
#include "formats/coverage.h"
#include "formats/functions.h"
#include "formats/groups_table.h"
#include "formats/incidents.h"
#include "formats/memory_report.h"
#include "formats/native.h"
#include "formats/own_code_table.h"
#include "formats/place.h"
#include "formats/remarks.h"
#include "formats/requests_table.h"
#include "formats/resident.h"
#include "formats/states_text.h"
#include "formats/tasks.h"
#include "formats/threads.h"
#include "formats/waits_table.h"
#include "profile/losses.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#define SCREEN_LINE_CNT 25
#define SCREEN_WIDTH 100
#define WIDE_TABLE_WIDTH 220
#define ENTRY_ROWS_MIN 3
/* A blank line, the titles, and the rest of the time. */
#define TABLE_OTHER_LINE_CNT 3
#define LISTED_COMMANDS_MAX 3
#define LISTED_TRIGGERS_MAX 3

static void write_import_origin(FILE *out, const struct profile *profile)
{
	fprintf(out, "Imported from %s", profile_string(profile, profile->source));
	if (profile->duration_ns)
		fprintf(out, ", %s", duration_format(profile->duration_ns).text);
	if (profile->sample_hz)
		fprintf(out, ", at %u Hz", profile->sample_hz);
	fputs(profile->counts_samples ? ". Figures are counts of samples; --rate makes them times\n"
				      : "\n",
	      out);
}

static void write_origin(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	time_t start_s = (time_t)(profile->start_unix_ns / NS_PER_S);
	char start[32] = "";
	struct tm parts;

	if (gmtime_r(&start_s, &parts))
		strftime(start, sizeof(start), "%F %T UTC", &parts);
	if (profile->kind == PROFILE_IMPORTED) {
		write_import_origin(out, profile);
	} else if (profile->kind == PROFILE_TRACED) {
		fprintf(out, "Traced %s from %s, by the ",
			duration_format(profile->duration_ns).text, start);
		text_print(out, profile_string(profile, profile->tracing.feed));
		fputs(" feed\n", out);
	} else if (profile->counts_bytes) {
		fprintf(out, "Recorded %s from %s\n", duration_format(profile->duration_ns).text,
			start);
	} else if (profile->coverage.is_cut) {
		fprintf(out, "Recorded %s from %s, at %u Hz\n",
			duration_format(profile->duration_ns).text, start, profile->sample_hz);
	} else {
		fprintf(out, "Recorded %s from %s, %" PRIu64 " CPU %s at %u Hz\n",
			duration_format(profile->duration_ns).text, start, summary->cpu_sample_cnt,
			text_plural(summary->cpu_sample_cnt, "sample", "samples"),
			profile->sample_hz);
	}
}

/* Processes that run the same command under the same Python. */
struct like_processes {
	struct like_key {
		uint32_t command;
		uint32_t python;
		uint32_t is_other_program;
	} key;
	uint64_t first_pid;
	size_t count;
};

static void write_like_processes(FILE *out, const struct profile *profile,
				 const struct like_processes *like)
{
	char *command = cell_spell_command(profile_string(profile, like->key.command));
	char *python = text_printable(profile_string(profile, like->key.python));
	int used_cells = like->key.is_other_program
				 ? fprintf(out, "  Not Python")
				 : fprintf(out, "  PID %" PRIu64, like->first_pid);

	if (like->count > 1 && !like->key.is_other_program)
		used_cells += fprintf(out, " and %zu more", like->count - 1);
	if (!like->key.is_other_program && profile->kind != PROFILE_IMPORTED)
		used_cells += fprintf(out, "  %s%s", *python ? "Python " : "no Python", python);
	used_cells += fprintf(out, "%s", *command ? "  " : "");
	text_print_column(out, command,
			  (int)min_u64(text_width(command), excess_u64(SCREEN_WIDTH, used_cells)));
	fputc('\n', out);
	free(python);
	free(command);
}

static void write_processes(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	struct groups busiest = groups_sum(summary, GROUPS_BY_PROCESS, (struct order){ 0 });
	struct table commands = TABLE_OF(struct like_processes);
	size_t omitted_cnt = 0;

	vec_for_each(row, &busiest.rows) {
		const struct process *process = profile_process(profile, row->process);

		if (profile->kind == PROFILE_IMPORTED && !process->key.pid)
			continue;

		struct like_key key = { process->command, process->python,
					profile_is_other_program(profile, process) };
		struct like_processes *like = table_upsert(&commands, &key);

		like->first_pid = like->count++ ? min_u64(like->first_pid, process->key.pid)
						: process->key.pid;
	}
	for (uint32_t i = 0; i < commands.count; i++) {
		const struct like_processes *like = table_at(&commands, i);

		if (i < LISTED_COMMANDS_MAX)
			write_like_processes(out, profile, like);
		else
			omitted_cnt += like->count;
	}
	cell_write_omitted(out, omitted_cnt, "; --json lists all, and --by process their times");
	table_clear(&commands);
	groups_free(&busiest);
}

static void write_heading(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	write_origin(out, summary);
	if (profile->coverage.capture_cnt) {
		char *range = coverage_spell(&profile->coverage);

		fprintf(out, "Range: %s\n", range);
		free(range);
	}
}

void report_write_tracing(FILE *out, const struct summary *summary)
{
	const struct tracing *tracing = &summary->profile->tracing;

	if (!profile_has_counts(summary->profile))
		return;
	fprintf(out, "%" PRIu64 " %s", summary->call_cnt,
		text_plural(summary->call_cnt, "call", "calls"));
	if (summary->resume_cnt)
		fprintf(out, " and %" PRIu64 " %s", summary->resume_cnt,
			text_plural(summary->resume_cnt, "resume", "resumes"));
	if (profile_is_estimated(summary->profile, "calls"))
		fputs(" (not exact)", out);
	if (tracing->call_cost_ns && summary->call_cnt + summary->resume_cnt)
		fprintf(out, "; tracing added %s to each, which was moved to %s",
			cell_format_time(tracing->call_cost_ns).text, FRAME_NAME_OVERHEAD);
	fprintf(out, "\nThe profiler used %.1f MiB of memory\n",
		(double)tracing->memory_bytes / (1 << 20));
}

static void write_generation(FILE *out, const struct summary *summary, int number)
{
	const struct generation_row *generation = &summary->generations[number];
	const struct profile *profile = summary->profile;

	if (number == GC_GENERATION_UNKNOWN)
		fprintf(out, "  %-14s", "any generation");
	else
		fprintf(out, "  generation %-3d", number);
	cell_write_amount(out, profile, TIME_CELLS, generation->time_ns);
	if (generation->pauses.count)
		fprintf(out, "  %" PRIu64 " %s, longest %s", generation->pauses.count,
			text_plural(generation->pauses.count, "pause", "pauses"),
			duration_format(generation->pauses.longest_ns).text);
	fputc('\n', out);
	for (size_t i = 0; i < report_row_cnt(generation->triggers.count, LISTED_TRIGGERS_MAX);
	     i++) {
		const struct trigger_row *trigger = &generation->triggers.items[i];

		fprintf(out, "    %3.0f%% triggered by ",
			cell_percent(trigger->time_ns, generation->time_ns));
		place_write_line(out, profile, place_of_frame(profile, trigger->frame));
	}
}

static void write_gc(FILE *out, const struct summary *summary)
{
	if (!summary->state_ns[STATE_GC] || states_gc_is_small(summary))
		return;
	fprintf(out, "\nGarbage collection (%s)\n",
		summary->profile->kind == PROFILE_IMPORTED
			? "as the stacks mark it; no pause counts"
		: summary->profile->coverage.is_cut ? "no pause counts, which are not kept by time"
		: summary->profile->is_filtered_by_stack
			? "no pause counts, which are not kept by stack"
		: !summary->has_gc_pauses
			? "estimated from the interpreter's memory; no pause counts"
		: !summary->gc_pauses_complete ? "pauses counted only where probes were attached"
		: summary->profile->kind == PROFILE_TRACED
			? "measured"
			: "measured by the interpreter's probes");
	for (int number = 0; number < GC_GENERATION_SLOTS; number++) {
		if (summary->generations[number].time_ns ||
		    summary->generations[number].pauses.count)
			write_generation(out, summary, number);
	}
}

/* Of the whole profile, as the losses are. */
static void write_loss_heading(FILE *out, const struct profile *profile)
{
	uint64_t sample_cnt = 0, call_cnt = 0;

	table_for_each(const struct sample, sample, &profile->samples) {
		sample_cnt += sample->sample_cnt;
		if (!call_tree_is_transparent(profile, sample->key.node, REGIONS_TRANSPARENT))
			call_cnt += sample->call_cnt + sample->resume_cnt;
	}
	if (profile->is_filtered_by_stack || profile->is_filtered_by_thread ||
	    profile->coverage.is_cut || profile->counts_bytes)
		fputs("\nLost, in the whole capture\n", out);
	else if (profile->kind == PROFILE_TRACED)
		fprintf(out, "\nLost, while tracing %" PRIu64 " %s\n", call_cnt,
			text_plural(call_cnt, "call", "calls and resumes"));
	else
		fprintf(out, "\nLost, of %" PRIu64 " samples and waits\n", sample_cnt);
}

void report_write_caveats(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (profile->losses.count)
		write_loss_heading(out, profile);
	table_for_each(const struct loss, loss, &profile->losses) {
		const char *cause = profile_string(profile, loss->key);

		fprintf(out, "%10" PRIu64 "  ", loss->count);
		text_print(out, cause);
		fprintf(out, ": %s\n", loss_explanation(cause));
	}
	remarks_write_notes(out, profile);
}

static void write_head(FILE *out, const struct report *report)
{
	incidents_write_view(out, report->summary->profile, report->summary->view);
	write_heading(out, report->summary);
	if (!report->groups.by)
		write_processes(out, report->summary);
	report_write_tracing(out, report->summary);
}

static size_t fit_rows(const struct report *report, size_t line_cnt)
{
	return report->has_row_limit
		       ? report->row_limit
		       : max_u64(excess_u64(line_cnt, TABLE_OTHER_LINE_CNT), ENTRY_ROWS_MIN);
}

/* Endpoints and the application's entries share the lines that are left, unless --top is given. */
static void write_first_screen(FILE *out, const struct report *report)
{
	const struct own_code *own = &report->own_code;
	size_t left_cnt = SCREEN_LINE_CNT, text_sz;
	char *text;
	FILE *head = alloc_stream(&text, &text_sz);

	write_head(head, report);
	fputc('\n', head);
	states_write_text(head, report->summary);
	states_write_findings(head, report->summary, own->pools.unshared_cpu_ns);
	resident_write_finding(head, report->summary);
	fclose(head);
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		left_cnt = excess_u64(left_cnt, 1);
	fputs(text, out);
	free(text);
	if (report->summary->profile->has_requests) {
		size_t row_cnt = fit_rows(report, left_cnt / 3);

		fputc('\n', out);
		requests_write_text(out, report->summary->profile, report->summary->view, row_cnt,
				    SCREEN_WIDTH);
		left_cnt = excess_u64(left_cnt, row_cnt + TABLE_OTHER_LINE_CNT);
	}
	if (own->endpoints.count) {
		size_t row_cnt = report_row_cnt(
			own->endpoints.count,
			fit_rows(report, own->entries.count ? (left_cnt + 1) / 2 : left_cnt));

		fputc('\n', out);
		endpoints_write_text(out, report->summary->profile, own, row_cnt, SCREEN_WIDTH);
		left_cnt = excess_u64(left_cnt, row_cnt + TABLE_OTHER_LINE_CNT);
	}
	if (!own->entries.count) {
		if (own->busy.view_ns && !report->has_own_functions)
			fputs("\nNo frame is known to be your own code. If that is an installed "
			      "package, add --app NAME.\n",
			      out);
		return;
	}
	fputc('\n', out);
	own_code_write_text(out, report->summary->profile, own, fit_rows(report, left_cnt),
			    SCREEN_WIDTH);
}

void report_write_text(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	bool has_neighbours = report->neighbours[DIRECTION_CALLERS].count ||
			      report->neighbours[DIRECTION_CHILDREN].count;
	bool is_plain = !report->groups.by && !report->by_thread && !has_neighbours &&
			!report->buckets.count && !report->tree && !report->has_waits &&
			!report->has_slowest;
	bool counts_bytes = summary->profile->counts_bytes;

	(is_plain && !counts_bytes ? write_first_screen : write_head)(out, report);
	if (report->groups.by) {
		groups_write_text(out, report);
	} else if (report->by_thread) {
		threads_write_overview(out, report);
	} else if (has_neighbours) {
		functions_write_neighbours(out, report);
	} else if (is_plain && counts_bytes) {
		memory_write_text(out, report);
		resident_write_table(out, summary, report->row_limit);
		functions_write_tables(out, report);
	} else if (is_plain) {
		write_gc(out, summary);
		threads_write_states(out, report);
		resident_write_table(out, summary, report->row_limit);
		if (summary->profile->is_by_task)
			tasks_write_text(out, report);
		native_write_text(out, report);
		functions_write_tables(out, report);
	}
	if (report->groups.is_by_endpoint && summary->profile->has_requests) {
		fputc('\n', out);
		requests_write_text(out, summary->profile, summary->view, report->row_limit,
				    WIDE_TABLE_WIDTH);
	}
	if (report->has_slowest)
		slowest_write_text(out, report);
	if (report->has_waits)
		waits_write_text(out, report);
	breakdowns_write_text(out, report);
	report_write_caveats(out, summary);
	if (is_plain && summary->profile->slow_requests.count)
		fputs("\nFor the slowest requests and their causes, add --slowest 3.\n", out);
	if (is_plain && summary->profile->has_allocations && !counts_bytes)
		fputs("\nFor its allocations, add --memory live, peak or allocated.\n", out);
	if (summary->profile->has_tasks && !summary->profile->is_by_task &&
	    task_view_finds_tasks(summary->profile))
		fputs("\nThis capture has asyncio tasks: add --tasks, or --clock task.\n", out);
}
