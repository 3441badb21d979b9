#include "top/draw_functions.h"

#include "analysis/pattern.h"
#include "formats/cells.h"

#include <string.h>

#define SHARE_CELLS 7
#define FIGURE_CELLS 11
#define NAME_MIN_CELLS 36
#define SUBJECT_MAX_CELLS 24
/* The width of page from which the share is worth its room. */
#define SHARE_MIN_WIDTH 40

static const char *const figure_titles[FIGURE_CNT] = {
	[FIGURE_SELF_CPU] = "self CPU",
	[FIGURE_TOTAL_CPU] = "total CPU",
	[FIGURE_SELF_WALL] = "self wall",
	[FIGURE_TOTAL_WALL] = "total wall",
};

/* Names come before figures, except the one that the rows are sorted by. */
static bool has_column(const struct page *page, const struct query *query, enum figure figure)
{
	int room_cnt = (page->width - SHARE_CELLS - NAME_MIN_CELLS) / FIGURE_CELLS;

	return figure == query->figure || (int)figure + (figure < query->figure) < room_cnt;
}

static void draw_subject(struct page *page, const struct tables *tables, struct subject subject)
{
	const struct summary *summary = tables->summary;

	if (subject.tid && tables->chosen_row != NO_ROW) {
		const char *name = tables->subjects.items[tables->chosen_row].name;

		page_put_column(page, STYLE_STRONG, name,
				(int)min_u64(page_measure(name), SUBJECT_MAX_CELLS));
		page_format(page, STYLE_STRONG, " (TID %u)", subject.tid);
	} else if (summary->processes.count == 1) {
		const struct process *process =
			profile_process(tables->profile, summary->processes.items[0]);

		page_format(page, STYLE_STRONG, "PID %u (%s%s)", (uint32_t)process->key.pid,
			    process->python ? "Python " : "no Python",
			    profile_string(tables->profile, process->python));
	} else if (subject.pid) {
		page_format(page, STYLE_STRONG, "%s %u", subject.tid ? "TID" : "PID",
			    subject.tid ?: subject.pid);
	} else {
		page_put(page, STYLE_STRONG, "all processes");
	}
}

void draw_function_heading(struct page *page, const struct tables *tables,
			   const struct query *query)
{
	page_new_line(page);
	page_put(page, STYLE_STRONG, query->by_line ? "Lines" : "Functions");
	if (*query->filter)
		page_format(page, STYLE_WARNING, " with \"%s\"", query->filter);
	page_put(page, STYLE_STRONG, " of ");
	draw_subject(page, tables, query->subject);
	page_format(page, STYLE_STRONG, ", by %s%s",
		    query->by_name ? "name" : figure_titles[query->figure],
		    query->is_reversed ? ", reversed" : "");
}

void draw_function_titles(struct page *page, const struct tables *tables, const struct query *query,
			  enum style style)
{
	page_new_line(page);
	for (enum figure figure = 0; figure < FIGURE_CNT; figure++) {
		if (has_column(page, query, figure))
			page_format(page, style, "%*s", FIGURE_CELLS, figure_titles[figure]);
		if (figure == query->figure && page->width >= SHARE_MIN_WIDTH)
			page_format(page, style, "%*s", SHARE_CELLS, "%");
	}
	page_format(page, style, "  %s%s", query->by_line ? "line" : "function",
		    profile_is_estimated(tables->profile, "functions") ? " (estimated)" : "");
	page_fill_line(page, style);
}

void draw_function(struct page *page, const struct tables *tables, const struct query *query,
		   size_t row)
{
	const struct function_row *shown = &tables->functions.items[row];
	struct clock_times whole = summary_times(tables->summary);
	char *name = pattern_spell_function(tables->profile, shown->function);

	page_new_line(page);
	for (enum figure figure = 0; figure < FIGURE_CNT; figure++) {
		uint64_t time_ns = figure_ns(shown, figure);
		enum style style = !time_ns		     ? STYLE_FAINT
				   : figure == query->figure ? STYLE_STRONG
							     : STYLE_PLAIN;

		if (has_column(page, query, figure))
			page_format(page, style, "%*s", FIGURE_CELLS,
				    cell_format_time(time_ns).text);
		if (figure == query->figure && page->width >= SHARE_MIN_WIDTH)
			page_format(page, style, "%*.1f%%", SHARE_CELLS - 1,
				    cell_percent(time_ns, figure_is_cpu(figure) ? whole.cpu_ns
										: whole.view_ns));
	}
	page_put(page, STYLE_PLAIN, "  ");
	page_put_ending(page, STYLE_PLAIN, name);
	free(name);
}

void draw_no_functions(struct page *page, const struct tables *tables)
{
	page_new_line(page);
	page_put(page, STYLE_PLAIN,
		 !tables->profile->window_cnt	    ? "  The first interval is being recorded."
		 : tables->summary->functions.count ? "  None matches. Esc clears the filter."
		 : tables->view.pid ? "  It wasn't there at this time. Esc shows all."
				    : "  Nothing was recorded.");
}
