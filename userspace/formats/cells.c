#include "formats/cells.h"

#include "util/size.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

double cell_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct duration_text cell_format_time(uint64_t time_ns)
{
	struct duration_text out = { "-" };

	if (time_ns >= 10 * NS_PER_US)
		return duration_format(time_ns);
	if (time_ns >= NS_PER_US)
		snprintf(out.text, sizeof(out.text), "%.1f us", (double)time_ns / NS_PER_US);
	else if (time_ns)
		snprintf(out.text, sizeof(out.text), "%u ns", (unsigned int)time_ns);
	return out;
}

void cell_write_time(FILE *out, int cell_cnt, uint64_t time_ns)
{
	fprintf(out, " %*s", cell_cnt - 1, cell_format_time(time_ns).text);
}

void cell_write_amount(FILE *out, const struct profile *profile, int cell_cnt, uint64_t amount)
{
	if (profile->counts_bytes && amount)
		fprintf(out, " %*s", cell_cnt - 1, size_format(amount).text);
	else if (profile->counts_samples && amount)
		fprintf(out, " %*" PRIu64, cell_cnt - 1, amount);
	else
		cell_write_time(out, cell_cnt, amount);
}

struct duration_text cell_spell_amount(const struct profile *profile, uint64_t amount)
{
	struct duration_text out = cell_format_time(amount);

	if (profile->counts_bytes)
		snprintf(out.text, sizeof(out.text), "%s", size_format(amount).text);
	else if (profile->counts_samples)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " %s", amount,
			 text_plural(amount, "sample", "samples"));
	return out;
}

void cell_write_awaiting_remark(FILE *out, const struct summary *summary)
{
	if (summary->state_ns[STATE_AWAITING] &&
	    profile_is_estimated(summary->profile, state_names[STATE_AWAITING].key))
		fputs("  Awaiting is estimated from a few tasks at a time, so it is rough in a "
		      "short recording.\n",
		      out);
}

const char *cell_short_state_title(enum thread_state state)
{
	static const char *const titles[SAMPLE_STATE_CNT] = { "CPU",	"GC",	   "idle",
							      "parked", "GIL",	   "lock",
							      "I/O",	"sleep",   "run queue",
							      "other",	"awaiting" };

	return titles[state];
}

const char *cell_state_title(const struct profile *profile, enum thread_state state)
{
	return state == STATE_CPU && !profile_knows_cpu_time(profile)
		       ? "CPU/wait"
		       : cell_short_state_title(state);
}

const char *cell_unit(const struct profile *profile)
{
	return profile->counts_bytes	 ? "bytes"
	       : profile->counts_samples ? "samples"
					 : "nanoseconds";
}

const char *cell_quantity_title(const struct profile *profile)
{
	return profile->counts_bytes ? "Bytes" : profile->counts_samples ? "Samples" : "Time";
}

struct clock_columns cell_clock_columns(const struct profile *profile, const struct view *view)
{
	if (profile->counts_samples)
		return (struct clock_columns){ 1, { view->clock }, { cell_unit(profile) } };
	if (!profile_knows_cpu_time(profile))
		return (struct clock_columns){ 1,
					       { view->clock },
					       { profile->clocks == CLOCKS_WALL_ONLY ? "wall"
										     : "time" } };
	return (struct clock_columns){ view->clock == VIEW_CLOCK_CPU ? 1 : 2,
				       { VIEW_CLOCK_CPU, view->clock },
				       { "CPU", view_clock_label(view) } };
}

void cell_write_omitted(FILE *out, size_t omitted_cnt, const char *hint)
{
	if (omitted_cnt)
		fprintf(out, "  and %zu more%s\n", omitted_cnt, hint);
}

char *cell_spell_command(const char *command)
{
	char *words = alloc_string(command), *rest;
	char *text = alloc_zeroed(strlen(command) + 1, 1), *end = text;

	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (end > text)
			*end++ = ' ';
		end = stpcpy(end, *word == '/' || end == text ? text_base_name(word) : word);
	}
	free(words);
	return text;
}
