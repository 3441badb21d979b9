#include "top/draw_text.h"

#include "formats/report.h"
#include "top/draw_threads.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

#define HELP_KEY_CELLS 14

struct key_hint {
	const char *key;
	const char *meaning; /* NULL to leave it out */
};

void draw_extent(struct page *page, const struct tables *tables, bool shows_totals)
{
	const struct profile *profile = tables->profile;

	if (!profile->window_cnt)
		return;
	page_format(page, STYLE_STRONG, "%s %s", shows_totals ? "Total of" : "Last",
		    duration_format(profile->duration_ns).text);
	page_format(page, STYLE_PLAIN, ": %zu %s, %zu %s, at %u Hz", tables->process_cnt,
		    text_plural(tables->process_cnt, "process", "processes"), tables->thread_cnt,
		    text_plural(tables->thread_cnt, "thread", "threads"), profile->sample_hz);
}

void draw_caveat_line(struct page *page, const struct tables *tables, uint64_t all_lost_cnt)
{
	const struct profile *profile = tables->profile;
	uint64_t lost_cnt = count_losses(profile);

	all_lost_cnt = max_u64(all_lost_cnt, lost_cnt);
	if (!all_lost_cnt && !profile->estimated.count)
		return;
	page_new_line(page);
	if (all_lost_cnt)
		page_format(page, STYLE_WARNING, "Losses: %" PRIu64, all_lost_cnt);
	if (all_lost_cnt > lost_cnt)
		page_format(page, STYLE_WARNING, " since the start, %" PRIu64 " here", lost_cnt);
	if (all_lost_cnt)
		page_put(page, STYLE_WARNING, ". ");
	for (uint32_t i = 0; i < profile->estimated.count; i++) {
		const struct remark *figure = table_at(&profile->estimated, i);

		page_format(page, STYLE_WARNING, "%s%s%s",
			    i ? "" : "Estimated (~): ", profile_string(profile, figure->key),
			    i + 1 < profile->estimated.count ? ", " : ".");
	}
}

void draw_note_line(struct page *page, const struct profile *profile)
{
	uint32_t note_cnt = profile->notes.count;

	if (!note_cnt)
		return;

	const struct remark *latest = table_at(&profile->notes, note_cnt - 1);

	page_new_line(page);
	if (note_cnt > 1)
		page_format(page, STYLE_WARNING, "%u notes: ", note_cnt);
	else
		page_put(page, STYLE_WARNING, "Note: ");
	page_put_column(page, STYLE_WARNING, profile_string(profile, latest->key), page_room(page));
}

void draw_notes(struct page *page, const struct profile *profile)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	report_write_caveats(out, &(struct summary){ .profile = profile });
	fclose(out);
	page_wrap(page, STYLE_PLAIN, text + strspn(text, "\n"));
	free(text);
}

/* The first are the most needed, since those that don't fit are left out. */
static void draw_hints(struct page *page, const struct key_hint *hints)
{
	for (const struct key_hint *hint = hints; hint->key; hint++) {
		if (!hint->meaning)
			continue;
		if (page_room(page) <= page_measure(hint->key) + page_measure(hint->meaning))
			break;
		page_put(page, STYLE_CURSOR, hint->key);
		page_format(page, STYLE_PLAIN, " %s  ", hint->meaning);
	}
}

static void draw_prompt(struct page *page, const char *question, const char *answer,
			const struct key_hint *hints)
{
	char *with_cursor = alloc_format("%s_", answer);

	page_put(page, STYLE_STRONG, question);
	page_put_ending(page, STYLE_PLAIN, with_cursor);
	page_put(page, STYLE_PLAIN, "    ");
	draw_hints(page, hints);
	free(with_cursor);
}

void draw_keys(struct page *page, const struct controls *controls)
{
	const struct key_hint at_filter[] = { { "Enter", "keep" }, { "Esc", "clear" }, { 0 } };
	const struct key_hint at_path[] = { { "Enter", "save" }, { "Esc", "cancel" }, { 0 } };
	const struct key_hint at_text[] = { { "Esc", "back" }, { "Up Down", "scroll" }, { 0 } };
	const struct key_hint at_tables[] = {
		{ "?", "help" },
		{ "q", "quit" },
		{ "t", controls->shows_totals ? "recent" : "totals" },
		{ "1-5", "sort" },
		{ "/", "filter" },
		{ "p", controls->is_paused ? "resume" : "pause" },
		{ "s", "save" },
		{ "n", "notes" },
		{ "o", controls->has_output ? "output" : NULL },
		{ "Up Down", controls->focus == PANE_THREADS ? "choose" : "scroll" },
		{ "Tab", controls->focus == PANE_THREADS ? "functions" : "threads" },
		{ "l", controls->query.by_line ? "functions" : "lines" },
		{ 0 },
	};

	page_new_line(page);
	if (controls->prompt == PROMPT_FILTER)
		draw_prompt(page, "Filter: ", controls->query.filter, at_filter);
	else if (controls->prompt == PROMPT_PATH)
		draw_prompt(page, "Save as: ", controls->path, at_path);
	else
		draw_hints(page, controls->focus == controls->table_focus ? at_tables : at_text);
}

/* A key, or a state's mark, is on the line already. */
static void draw_meaning(struct page *page, const char *meaning)
{
	page_put_column(page, STYLE_PLAIN, "",
			(int)excess_u64(HELP_KEY_CELLS, page->width - page_room(page)));
	if (page_measure(meaning) <= page_room(page))
		page_put(page, STYLE_PLAIN, meaning);
	else
		page_wrap(page, STYLE_PLAIN, meaning);
}

void draw_help(struct page *page)
{
	static const struct key_hint keys[] = {
		{ "Up Down", "choose a process or thread, or scroll the functions" },
		{ "Tab", "switch the arrows, PgUp, PgDn, Home and End between those" },
		{ "t", "the totals since the start, or the last interval" },
		{ "1 2 3 4 5", "sort by self CPU, total CPU, self wall, total wall or name" },
		{ "r", "reverse the order of the functions" },
		{ "/", "show only the functions that have a text in path:name:line" },
		{ "Esc", "clear the filter and the choice of thread" },
		{ "l", "executing lines in place of functions" },
		{ "e", "the next of: requests, endpoints, your code" },
		{ "H", "hide or show the threads under their processes" },
		{ "p Space", "pause the display, while recording goes on" },
		{ "s", "save all so far, unfiltered, as pitviper-DATE-TIME.pvp" },
		{ "S", "save it under a name that you type" },
		{ "n", "losses and notes" },
		{ "o", "the output of a launched command" },
		{ "q", "quit, and leave the target running" },
	};
	static const char *const states[STATE_CNT] = {
		[STATE_CPU] = "on a CPU",
		[STATE_GC] = "on a CPU, collecting garbage",
		[STATE_IDLE] = "an event loop waits in its selector",
		[STATE_PARKED] = "a worker waits to be given work",
		[STATE_GIL_WAIT] = "waits for the GIL",
		[STATE_LOCK_WAIT] = "waits for a lock, a queue or a join",
		[STATE_IO_WAIT] = "waits for a file, socket, pipe or page fault",
		[STATE_SLEEP] = "sleeps",
		[STATE_RUNQUEUE] = "could run, but has no CPU",
		[STATE_OTHER] = "stopped, waiting for a child, or unknown",
	};

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		page_new_line(page);
		page_format(page, STYLE_STRONG, "  %s", keys[i].key);
		draw_meaning(page, keys[i].meaning);
	}
	page_wrap(
		page, STYLE_PLAIN,
		"\nThe states at the top are shares of the busy time, which is all but idle and "
		"parked. CPU% and GC% are of one CPU, and the first includes the second. Self is a "
		"function's own time, without GC and selector idle. Total has everything under "
		"it. % is its share of the chosen threads' time. ~ marks an estimate.\n\n");
	for (int state = 0; state < STATE_CNT; state++) {
		page_new_line(page);
		page_put(page, STYLE_PLAIN, "  ");
		for (int i = 0; i < 3; i++)
			draw_state_mark(page, state);
		draw_meaning(page, states[state]);
	}
}
