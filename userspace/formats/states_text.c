#include "formats/states_text.h"

#include "formats/cells.h"
#include "portable.h"
#include "util/text.h"

#include <inttypes.h>

#define BAR_CELLS 30
#define FINDING_MIN_NS (100 * NS_PER_MS)
/* Of the busy time. */
#define WAIT_ROW_MIN_PERCENT 0.5
#define FINDING_MIN_PERCENT 5
/* Of the CPU time. */
#define SMALL_GC_PERCENT 3
#define HEAVY_GC_PERCENT 10
#define LONG_WAIT_PERCENT 25
#define NATIVE_THREADS_PERCENT 20

static const char *estimate_mark(const struct profile *profile, enum thread_state state)
{
	return profile_is_estimated(profile, state_names[state].key) ? "  (estimated)" : "";
}

static void write_amount(FILE *out, const struct summary *summary, enum thread_state state)
{
	fprintf(out, "  %-14s", profile_state_label(summary->profile, state));
	cell_write_amount(out, summary->profile, TIME_CELLS, summary->state_ns[state]);
}

static void write_pauses(FILE *out, const struct summary *summary)
{
	struct gc_pauses pauses = { 0 };

	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		gc_pauses_add(&pauses, &summary->generations[generation].pauses);
	if (pauses.count && summary->has_gc_pauses)
		fprintf(out, "  longest pause %s", duration_format(pauses.longest_ns).text);
}

static void write_row(FILE *out, const struct summary *summary, enum thread_state state,
		      uint64_t whole_ns)
{
	double share = cell_percent(summary->state_ns[state], whole_ns);
	int cell_cnt = (int)(share * BAR_CELLS + 50) / 100;

	write_amount(out, summary, state);
	fprintf(out, " %5.1f%%%s%.*s%s", share, cell_cnt ? "  " : "", cell_cnt,
		"##############################", estimate_mark(summary->profile, state));
	if (state == STATE_GC)
		write_pauses(out, summary);
	fputc('\n', out);
}

static void write_busy_states(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	fprintf(out, "Busy %s, in %zu %s\n",
		summary_busy_ns(summary) ? cell_spell_amount(profile, summary_busy_ns(summary)).text
					 : "for no time",
		summary->thread_cnt, text_plural(summary->thread_cnt, "thread", "threads"));
	for (int state = 0; state < STATE_CNT; state++) {
		if (state_is_on_cpu(state) ||
		    (state_is_busy(state) &&
		     cell_percent(summary->state_ns[state], summary_busy_ns(summary)) >=
			     WAIT_ROW_MIN_PERCENT))
			write_row(out, summary, state, summary_busy_ns(summary));
	}
	if (!view_has_state(summary->view, STATE_IDLE))
		return;
	write_amount(out, summary, STATE_IDLE);
	fprintf(out, "  not busy: loops that had nothing to run%s\n",
		estimate_mark(profile, STATE_IDLE));
	if (!summary->state_ns[STATE_PARKED])
		return;
	write_amount(out, summary, STATE_PARKED);
	fprintf(out, "  not busy: workers that waited for work%s\n",
		estimate_mark(profile, STATE_PARKED));
}

static bool shows_busy_time(const struct view *view)
{
	return (view->clock == VIEW_CLOCK_WALL || view->clock == VIEW_CLOCK_BUSY) && !view->states;
}

void states_write_text(FILE *out, const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (shows_busy_time(summary->view)) {
		write_busy_states(out, summary);
		return;
	}
	fprintf(out, "%s by state (", cell_quantity_title(profile));
	if (profile->clocks != CLOCKS_UNSTATED)
		fprintf(out, "%s clock, ", view_clock_label(summary->view));
	fprintf(out, "%zu %s)\n", summary->thread_cnt,
		text_plural(summary->thread_cnt, "thread", "threads"));
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (view_has_state(summary->view, state) &&
		    (summary->state_ns[state] || state_is_on_cpu(state)))
			write_row(out, summary, state, summary->total_ns);
	}
	fprintf(out, "  %-14s", "total");
	cell_write_amount(out, profile, TIME_CELLS, summary->total_ns);
	fputc('\n', out);
}

static double percent_of_cpu(const struct summary *summary, uint64_t time_ns)
{
	return cell_percent(time_ns, summary_times(summary).cpu_ns);
}

static bool stands_out(const struct summary *summary, uint64_t time_ns, int min_percent_of_cpu)
{
	return time_ns >= FINDING_MIN_NS &&
	       percent_of_cpu(summary, time_ns) >= min_percent_of_cpu &&
	       cell_percent(time_ns, summary_busy_ns(summary)) >= FINDING_MIN_PERCENT;
}

void states_write_findings(FILE *out, const struct summary *summary, uint64_t native_cpu_ns)
{
	const struct profile *profile = summary->profile;
	const uint64_t *state_ns = summary->state_ns;

	if (!shows_busy_time(summary->view) || profile->clocks != CLOCKS_BOTH)
		return;
	if (stands_out(summary, state_ns[STATE_RUNQUEUE], LONG_WAIT_PERCENT))
		fprintf(out,
			"Threads waited %s for a CPU: there are too few, or a cgroup's limit "
			"throttles them.\n",
			cell_format_time(state_ns[STATE_RUNQUEUE]).text);
	if (stands_out(summary, state_ns[STATE_GIL_WAIT], LONG_WAIT_PERCENT))
		fprintf(out,
			"Threads waited %s for the GIL. More processes would help, and more "
			"threads would not.\n",
			cell_format_time(state_ns[STATE_GIL_WAIT]).text);
	if (stands_out(summary, state_ns[STATE_GC], HEAVY_GC_PERCENT))
		fprintf(out,
			"Garbage collection took %.0f%% of the CPU time. --state gc shows what "
			"triggers it.\n",
			percent_of_cpu(summary, state_ns[STATE_GC]));
	if (stands_out(summary, native_cpu_ns, NATIVE_THREADS_PERCENT))
		fprintf(out, "Threads that run no Python took %.0f%% of the CPU time. %s\n",
			percent_of_cpu(summary, native_cpu_ns),
			profile->frame_sources & FRAMES_NATIVE ? "--buckets shows whose they are."
			: profile_is_from_agent(profile) ? "agent --native shows what they do."
							 : "record --native shows what they do.");
}

bool states_gc_is_small(const struct summary *summary)
{
	return shows_busy_time(summary->view) &&
	       (percent_of_cpu(summary, summary->state_ns[STATE_GC]) < SMALL_GC_PERCENT ||
		cell_percent(summary->state_ns[STATE_GC], summary_busy_ns(summary)) <
			WAIT_ROW_MIN_PERCENT);
}
