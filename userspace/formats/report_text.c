#include "formats/report.h"

#include "formats/place.h"
#include "formats/remarks.h"
#include "profile/losses.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <time.h>

#define BAR_CELLS 30
#define NAME_MAX_CELLS 32
#define COMMAND_MAX_CELLS 64
#define LISTED_PROCESSES_MAX 5
#define LISTED_TRIGGERS_MAX 3

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static bool is_estimated(const struct profile *profile, const char *figure)
{
	table_for_each(const struct remark, remark, &profile->estimated) {
		if (!strcmp(profile_string(profile, remark->key), figure))
			return true;
	}
	return false;
}

static void write_time(FILE *out, uint64_t time_ns)
{
	fprintf(out, "%10s", time_ns ? duration_format(time_ns).text : "-");
}

static void write_omitted(FILE *out, size_t omitted_cnt, const char *hint)
{
	if (omitted_cnt)
		fprintf(out, "  and %zu more%s\n", omitted_cnt, hint);
}

static const char *without_program_folder(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

static void write_heading(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	size_t listed_cnt = report_row_cnt(summary->processes.count, LISTED_PROCESSES_MAX);
	time_t start_s = (time_t)(profile->start_unix_ns / NS_PER_S);
	char start[32] = "";
	struct tm parts;

	if (gmtime_r(&start_s, &parts))
		strftime(start, sizeof(start), "%F %T UTC", &parts);
	fprintf(out, "Recorded %s from %s, %" PRIu64 " CPU %s at %u Hz\n",
		duration_format(profile->duration_ns).text, start, summary->cpu_sample_cnt,
		text_plural(summary->cpu_sample_cnt, "sample", "samples"), profile->sample_hz);
	for (size_t i = 0; i < listed_cnt; i++) {
		const struct process *process =
			profile_process(profile, summary->processes.items[i]);
		const char *command =
			without_program_folder(profile_string(profile, process->command));

		fprintf(out, "  PID %" PRIu64 "  %s", process->key.pid,
			process->python ? "Python " : "no Python");
		text_print(out, profile_string(profile, process->python));
		fputs("  ", out);
		text_print_column(out, command,
				  (int)min_u64(text_width(command), COMMAND_MAX_CELLS));
		fputc('\n', out);
	}
	write_omitted(out, summary->processes.count - listed_cnt, "; --json lists all");
}

void report_write_states(FILE *out, const struct summary *summary)
{
	fprintf(out, "Time by state (%s clock, %zu %s)\n",
		summary->view->clock == VIEW_CLOCK_CPU ? "CPU" : "wall", summary->threads.count,
		text_plural(summary->threads.count, "thread", "threads"));
	for (int state = 0; state < STATE_CNT; state++) {
		double share = percent(summary->state_ns[state], summary->total_ns);
		int cell_cnt = (int)(share * BAR_CELLS + 50) / 100;

		if (!view_has_state(summary->view, state))
			continue;
		fprintf(out, "  %-14s", state_names[state].label);
		write_time(out, summary->state_ns[state]);
		fprintf(out, " %5.1f%%%s%.*s%s\n", share, cell_cnt ? "  " : "", cell_cnt,
			"##############################",
			is_estimated(summary->profile, state_names[state].key) ? "  (estimated)"
									       : "");
	}
	fprintf(out, "  %-14s", "total");
	write_time(out, summary->total_ns);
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
	write_time(out, generation->time_ns);
	if (generation->pauses.count)
		fprintf(out, "  %" PRIu64 " %s, longest %s", generation->pauses.count,
			text_plural(generation->pauses.count, "pause", "pauses"),
			duration_format(generation->pauses.longest_ns).text);
	fputc('\n', out);
	for (size_t i = 0; i < report_row_cnt(generation->triggers.count, LISTED_TRIGGERS_MAX);
	     i++) {
		const struct trigger_row *trigger = &generation->triggers.items[i];

		fprintf(out, "    %3.0f%% triggered by ",
			percent(trigger->time_ns, generation->time_ns));
		place_write_line(out, profile, profile_frame(profile, trigger->frame)->key);
	}
}

static void write_gc(FILE *out, const struct summary *summary)
{
	if (!summary->state_ns[STATE_GC])
		return;
	fprintf(out, "\nGarbage collection (%s)\n",
		!summary->has_gc_pauses ? "estimated from the interpreter's memory; no pause counts"
		: summary->gc_pauses_complete ? "measured by the interpreter's probes"
					      : "pauses counted only where probes were attached");
	for (int number = 0; number < GC_GENERATION_SLOTS; number++) {
		if (summary->generations[number].time_ns ||
		    summary->generations[number].pauses.count)
			write_generation(out, summary, number);
	}
}

static void write_threads(FILE *out, const struct summary *summary, size_t row_limit)
{
	static const char *const titles[STATE_CNT] = { "CPU", "GC",    "idle",	    "GIL",  "lock",
						       "I/O", "sleep", "run queue", "other" };
	const struct profile *profile = summary->profile;
	size_t row_cnt = report_row_cnt(summary->threads.count, row_limit);
	int name_cells = (int)strlen("name");
	bool shows_pids = summary->processes.count > 1;

	for (size_t i = 0; i < row_cnt; i++) {
		const struct thread *thread =
			profile_thread(profile, summary->threads.items[i].thread);
		int cells = text_width(profile_string(profile, thread->name));

		name_cells = (int)min_u64(max_u64(name_cells, cells), NAME_MAX_CELLS);
	}
	fprintf(out, "\nThreads\n  %-*s%s %7s", name_cells, "name", shows_pids ? "     PID" : "",
		"TID");
	for (int state = 0; state < STATE_CNT; state++) {
		if (summary->state_ns[state])
			fprintf(out, "%10s", titles[state]);
	}
	fputc('\n', out);
	for (size_t i = 0; i < row_cnt; i++) {
		const struct thread_row *row = &summary->threads.items[i];
		const struct thread *thread = profile_thread(profile, row->thread);

		fputs("  ", out);
		text_print_column(out, profile_string(profile, thread->name), name_cells);
		if (shows_pids)
			fprintf(out, " %7" PRIu64,
				profile_process(profile, thread->key.process)->key.pid);
		fprintf(out, " %7u", thread->key.tid);
		for (int state = 0; state < STATE_CNT; state++) {
			if (summary->state_ns[state])
				write_time(out, row->state_ns[state]);
		}
		fputc('\n', out);
	}
	write_omitted(out, summary->threads.count - row_cnt, "; --top 0 shows all");
}

static void write_functions(FILE *out, const struct summary *summary, bool by_total,
			    size_t row_limit)
{
	const struct profile *profile = summary->profile;
	size_t row_cnt = summary->functions.count;
	struct function_row *rows = alloc_copy(summary->functions.items, row_cnt * sizeof(*rows));
	uint64_t cpu_ns = summary->state_ns[STATE_CPU] + summary->state_ns[STATE_GC];
	bool shows_wall = summary->view->clock == VIEW_CLOCK_WALL;

	if (by_total)
		qsort(rows, row_cnt, sizeof(*rows), function_rows_by_total);
	fprintf(out, "\nFunctions by %s\n%10s %6s%s  function\n",
		by_total ? "total time (with callees, GC and idle)" : "self time", "CPU", "%",
		shows_wall ? "      wall      %" : "");
	for (size_t i = 0; i < report_row_cnt(row_cnt, row_limit); i++) {
		struct clock_times times = by_total ? rows[i].total : rows[i].self;
		const struct function *function = profile_function(profile, rows[i].function);

		if (!times.view_ns)
			break;
		write_time(out, times.cpu_ns);
		fprintf(out, " %5.1f%%", percent(times.cpu_ns, cpu_ns));
		if (shows_wall) {
			write_time(out, times.view_ns);
			fprintf(out, " %5.1f%%", percent(times.view_ns, summary->total_ns));
		}
		fputs("  ", out);
		place_write_line(out, profile,
				 (struct frame_key){ rows[i].function, function->key.first_line });
	}
	free(rows);
}

/* In the whole profile, as the losses are. */
static uint64_t count_events(const struct profile *profile)
{
	uint64_t count = 0;

	table_for_each(const struct sample, sample, &profile->samples)
		count += sample->sample_cnt;
	return count;
}

void report_write_caveats(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (profile->losses.count)
		fprintf(out, "\nLost, of %" PRIu64 " samples and waits\n", count_events(profile));
	table_for_each(const struct loss, loss, &profile->losses) {
		const char *cause = profile_string(profile, loss->key);

		fprintf(out, "%10" PRIu64 "  ", loss->count);
		text_print(out, cause);
		fprintf(out, ": %s\n", loss_explanation(cause));
	}
	remarks_write_notes(out, profile);
}

void report_write_text(FILE *out, const struct summary *summary, size_t row_limit)
{
	write_heading(out, summary);
	fputc('\n', out);
	report_write_states(out, summary);
	write_gc(out, summary);
	write_threads(out, summary, row_limit);
	write_functions(out, summary, false, row_limit);
	write_functions(out, summary, true, row_limit);
	report_write_caveats(out, summary);
}
