#include "formats/report.h"

#include "analysis/task_view.h"
#include "formats/breakdowns.h"
#include "formats/cells.h"
#include "formats/coverage.h"
#include "formats/functions.h"
#include "formats/groups_table.h"
#include "formats/incidents.h"
#include "formats/native.h"
#include "formats/place.h"
#include "formats/remarks.h"
#include "formats/tasks.h"
#include "formats/threads.h"
#include "profile/losses.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <time.h>

#define BAR_CELLS 30
#define COMMAND_MAX_CELLS 64
#define LISTED_PROCESSES_MAX 5
#define LISTED_TRIGGERS_MAX 3

static const char *without_program_folder(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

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

static void write_process(FILE *out, const struct profile *profile, const struct process *process)
{
	const char *command = without_program_folder(profile_string(profile, process->command));
	bool is_imported = profile->kind == PROFILE_IMPORTED;

	if (is_imported && !process->key.pid)
		return;
	if (profile_is_other_program(profile, process))
		fputs("  Not Python", out);
	else
		fprintf(out, "  PID %" PRIu64 "%s", process->key.pid,
			is_imported	  ? ""
			: process->python ? "  Python "
					  : "  no Python");
	text_print(out, profile_string(profile, process->python));
	fputs(*command ? "  " : "", out);
	text_print_column(out, command, (int)min_u64(text_width(command), COMMAND_MAX_CELLS));
	fputc('\n', out);
}

static void write_processes(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (summary->processes.count <= LISTED_PROCESSES_MAX) {
		vec_for_each(process, &summary->processes)
			write_process(out, profile, profile_process(profile, *process));
		return;
	}

	struct groups busiest = groups_sum(summary, GROUPS_BY_PROCESS, (struct order){ 0 });

	for (size_t i = 0; i < LISTED_PROCESSES_MAX; i++)
		write_process(out, profile,
			      profile_process(profile, busiest.rows.items[i].process));
	cell_write_omitted(out, summary->processes.count - LISTED_PROCESSES_MAX,
			   "; --json lists all, and --by process their times");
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

void report_write_states(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	fprintf(out, "%s by state (", profile->counts_samples ? "Samples" : "Time");
	if (profile->clocks != CLOCKS_UNSTATED)
		fprintf(out, "%s clock, ", view_clock_label(summary->view));
	fprintf(out, "%zu %s)\n", summary->thread_cnt,
		text_plural(summary->thread_cnt, "thread", "threads"));
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		double share = cell_percent(summary->state_ns[state], summary->total_ns);
		int cell_cnt = (int)(share * BAR_CELLS + 50) / 100;

		/* An import can't tell that a wait never happened. */
		if (!view_has_state(summary->view, state) ||
		    (profile->kind == PROFILE_IMPORTED && state > STATE_IDLE &&
		     !summary->state_ns[state]))
			continue;
		fprintf(out, "  %-14s", profile_state_label(profile, state));
		cell_write_amount(out, profile, TIME_CELLS, summary->state_ns[state]);
		fprintf(out, " %5.1f%%%s%.*s%s\n", share, cell_cnt ? "  " : "", cell_cnt,
			"##############################",
			profile_is_estimated(profile, state_names[state].key) ? "  (estimated)"
									      : "");
	}
	fprintf(out, "  %-14s", "total");
	cell_write_amount(out, profile, TIME_CELLS, summary->total_ns);
	fputc('\n', out);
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
		place_write_line(out, profile, profile_frame(profile, trigger->frame)->key);
	}
}

static void write_gc(FILE *out, const struct summary *summary)
{
	if (!summary->state_ns[STATE_GC])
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
	    profile->coverage.is_cut)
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

void report_write_text(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;

	incidents_write_view(out, summary->profile, summary->view);
	write_heading(out, summary);
	if (!report->groups.by)
		write_processes(out, summary);
	report_write_tracing(out, summary);
	if (report->groups.by) {
		groups_write_text(out, report);
	} else if (report->by_thread) {
		threads_write_overview(out, report);
	} else if (report->neighbours[DIRECTION_CALLERS].count ||
		   report->neighbours[DIRECTION_CHILDREN].count) {
		functions_write_neighbours(out, report);
	} else if (!report->buckets.count && !report->tree) {
		fputc('\n', out);
		report_write_states(out, summary);
		write_gc(out, summary);
		threads_write_states(out, report);
		if (summary->profile->is_by_task)
			tasks_write_text(out, report);
		native_write_text(out, report);
		functions_write_tables(out, report);
	}
	breakdowns_write_text(out, report);
	report_write_caveats(out, summary);
	if (summary->profile->has_tasks && !summary->profile->is_by_task &&
	    task_view_finds_tasks(summary->profile))
		fputs("\nThis capture has asyncio tasks: add --tasks, or --clock task.\n", out);
}
