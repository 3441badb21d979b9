#include "top/draw_threads.h"

#include "formats/cells.h"
#include "util/size.h"

#include <string.h>

#define ID_CELLS 8
#define PERCENT_CELLS 7
#define SHARE_CELLS 7
#define NAME_MIN_CELLS 10
#define NAME_MAX_CELLS 48
#define MEMORY_CELLS 10
#define MOSTLY_CELLS 20
/* The widths of page from which there is room for these columns. */
#define ID_MIN_WIDTH 50
#define GC_MIN_WIDTH 70
#define MEMORY_MIN_WIDTH 80
#define MOSTLY_MIN_WIDTH 110

struct thread_columns {
	bool has_id;
	bool has_gc;
	bool has_memory;
	bool has_mostly;
	int name_cells;
	int bar_cells;
};

static struct thread_columns choose_columns(int width)
{
	struct thread_columns columns = {
		.has_id = width >= ID_MIN_WIDTH,
		.has_gc = width >= GC_MIN_WIDTH,
		.has_memory = width >= MEMORY_MIN_WIDTH,
		.has_mostly = width >= MOSTLY_MIN_WIDTH,
	};
	int fixed_cells = (int)strlen(">  []") + (columns.has_id ? ID_CELLS : 0) +
			  (1 + columns.has_gc) * PERCENT_CELLS +
			  (columns.has_memory ? MEMORY_CELLS : 0) +
			  (columns.has_mostly ? MOSTLY_CELLS : 0);
	uint64_t free_cells = excess_u64(width, fixed_cells);

	columns.name_cells = (int)min_u64(max_u64(free_cells / 2, NAME_MIN_CELLS), NAME_MAX_CELLS);
	columns.bar_cells = (int)excess_u64(free_cells, columns.name_cells);
	return columns;
}

static const char *estimate_mark(const struct tables *tables, enum thread_state state)
{
	return profile_is_estimated(tables->profile, state_names[state].key) ? "~" : "";
}

void draw_state_mark(struct page *page, enum thread_state state)
{
	static const char *const marks[STATE_CNT] = {
		[STATE_CPU] = "#",	[STATE_GC] = "G",	 [STATE_IDLE] = ".",
		[STATE_GIL_WAIT] = "!", [STATE_LOCK_WAIT] = "-", [STATE_IO_WAIT] = "i",
		[STATE_SLEEP] = "z",	[STATE_RUNQUEUE] = "r",	 [STATE_OTHER] = "?",
		[STATE_PARKED] = "_",
	};

	page_put(page, STYLE_STATE + state, marks[state]);
}

/* Each has a place of its own, so that nothing moves as the figures change. */
void draw_states(struct page *page, const struct tables *tables)
{
	const struct summary *summary = tables->summary;

	for (int state = 0; state < STATE_CNT; state++) {
		const char *label = state == STATE_IDLE ? "idle" : state_names[state].label;
		uint64_t time_ns = summary->state_ns[state];
		char share[16] = "";

		if (time_ns && !state_is_busy(state))
			snprintf(share, sizeof(share), "%.*s", SHARE_CELLS,
				 cell_format_time(time_ns).text);
		else if (time_ns)
			snprintf(share, sizeof(share), "%s%.1f%%", estimate_mark(tables, state),
				 cell_percent(time_ns, summary_busy_ns(summary)));
		if (!state || page_room(page) < (int)(strlen("# ") + strlen(label)) + SHARE_CELLS)
			page_new_line(page);
		draw_state_mark(page, state);
		page_format(page, time_ns ? STYLE_PLAIN : STYLE_FAINT, " %s %-*s ", label,
			    SHARE_CELLS, share);
	}
}

void draw_thread_titles(struct page *page, const struct tables *tables, enum style style)
{
	struct thread_columns columns = choose_columns(page->width);

	page_new_line(page);
	page_put(page, style, columns.has_id ? " PID/TID " : " ");
	page_put_column(page, style, "process or thread", columns.name_cells);
	page_format(page, style, "%*s", PERCENT_CELLS, "CPU%");
	if (columns.has_gc)
		page_format(page, style, "%*s", PERCENT_CELLS,
			    *estimate_mark(tables, STATE_GC) ? "~GC%" : "GC%");
	page_put(page, style, "  ");
	page_put_column(page, style, "time by state", columns.bar_cells + 2);
	if (columns.has_memory)
		page_format(page, style, "%*s", MEMORY_CELLS, "resident");
	if (columns.has_mostly)
		page_put(page, style, " mostly");
	page_fill_line(page, style);
}

/* Each cell shows the state at its middle, so that a sliver doesn't take a whole one. */
static void draw_bar(struct page *page, const uint64_t *state_ns, uint64_t total_ns, int cell_cnt)
{
	uint64_t so_far_ns = 0;
	int drawn_cnt = 0;

	page_put(page, STYLE_PLAIN, " [");
	for (int state = 0; state < STATE_CNT; state++) {
		so_far_ns += state_ns[state];
		for (; drawn_cnt + 0.5 < cell_percent(so_far_ns, total_ns) * cell_cnt / 100;
		     drawn_cnt++)
			draw_state_mark(page, state);
	}
	page_format(page, STYLE_PLAIN, "%*s]", cell_cnt - drawn_cnt, "");
}

static void draw_use_of_a_cpu(struct page *page, enum style style, const struct tables *tables,
			      uint64_t time_ns)
{
	if (time_ns)
		page_format(page, style, " %*.1f", PERCENT_CELLS - 1,
			    cell_percent(time_ns, tables->profile->duration_ns));
	else
		page_format(page, style, "%*s", PERCENT_CELLS, "-");
}

void draw_thread(struct page *page, const struct tables *tables, size_t row, bool has_cursor)
{
	const struct subject_row *shown = &tables->subjects.items[row];
	struct thread_columns columns = choose_columns(page->width);
	uint32_t id = shown->subject.tid ?: shown->subject.pid;
	int indent_cells = shown->subject.tid ? 2 : 0;
	enum style style = has_cursor		? STYLE_CURSOR
			   : shown->subject.tid ? STYLE_PLAIN
						: STYLE_STRONG;
	enum thread_state mostly = STATE_CPU;
	uint64_t total_ns = 0;

	for (int state = 0; state < STATE_CNT; state++) {
		total_ns += shown->state_ns[state];
		if (shown->state_ns[state] > shown->state_ns[mostly])
			mostly = state;
	}
	page_new_line(page);
	page_put(page, style, has_cursor ? ">" : " ");
	/* With no precision, an id of 0 is blank. */
	if (columns.has_id)
		page_format(page, style, "%*.0u ", ID_CELLS - 1, id);
	page_put_column(page, style, "", indent_cells);
	page_put_column(page, style, shown->name, columns.name_cells - indent_cells);
	draw_use_of_a_cpu(page, style, tables,
			  shown->state_ns[STATE_CPU] + shown->state_ns[STATE_GC]);
	if (columns.has_gc)
		draw_use_of_a_cpu(page, style, tables, shown->state_ns[STATE_GC]);
	page_put(page, style, " ");
	draw_bar(page, shown->state_ns, total_ns, columns.bar_cells);
	if (columns.has_memory)
		page_format(page, STYLE_PLAIN, "%*s", MEMORY_CELLS,
			    shown->resident_bytes ? size_format(shown->resident_bytes).text : "");
	if (columns.has_mostly)
		page_format(page, STYLE_PLAIN, " %s %s%.0f%%", state_names[mostly].label,
			    estimate_mark(tables, mostly),
			    cell_percent(shown->state_ns[mostly], total_ns));
}
