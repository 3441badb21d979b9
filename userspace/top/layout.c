#include "top/layout.h"

#include "formats/own_code_table.h"
#include "formats/requests_table.h"
#include "top/draw_functions.h"
#include "top/draw_text.h"
#include "top/draw_threads.h"
#include "util/duration.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define SNAPSHOT_WIDTH 100
#define SNAPSHOT_OWN_CODE_ROWS 8
#define SNAPSHOT_THREAD_ROWS 30
#define SNAPSHOT_FUNCTION_ROWS 15
/* The sizes of screen from which there is room for these parts. */
#define CAVEATS_MIN_HEIGHT 7
#define BOTH_TABLES_MIN_HEIGHT 12
#define STATES_MIN_HEIGHT 16
#define STATES_MIN_WIDTH 60
#define OWN_CODE_MIN_HEIGHT 24
#define OWN_CODE_ROWS_PERCENT 15
#define THREAD_ROWS_PERCENT 40

static void fit_scroll(struct scroll *scroll, size_t row_cnt, size_t shown_cnt)
{
	size_t last_first_row = excess_u64(row_cnt, shown_cnt);

	scroll->shown_cnt = shown_cnt;
	if (scroll->is_at_end || scroll->first_row > last_first_row)
		scroll->first_row = last_first_row;
}

static size_t end_row(const struct scroll *scroll, size_t row_cnt)
{
	return min_u64(scroll->first_row + scroll->shown_cnt, row_cnt);
}

/* At the right of the last line, if there is more than shows. */
static void draw_position(struct page *page, const struct scroll *scroll, size_t row_cnt)
{
	char text[80];
	int cell_cnt = snprintf(text, sizeof(text), " %zu-%zu of %zu", scroll->first_row + 1,
				end_row(scroll, row_cnt), row_cnt);

	if (scroll->shown_cnt && row_cnt > scroll->shown_cnt && page_room(page) >= cell_cnt)
		page_format(page, STYLE_FAINT, "%*s", page_room(page), text);
}

static size_t lines_left(const struct page *page, size_t end_line)
{
	return excess_u64(end_line, page->rows.count);
}

static enum style title_style(const struct controls *controls, enum pane pane)
{
	return controls->focus == pane ? STYLE_FOCUS : STYLE_BAND;
}

enum leading_table {
	TABLE_REQUESTS,
	TABLE_ENDPOINTS,
	TABLE_OWN_CODE,
};

/* The same tables as lead a report. */
static void draw_leading_table(struct page *page, const struct tables *tables,
			       enum leading_table which, size_t row_limit, enum style title)
{
	char *text, *rest;
	size_t text_sz;
	FILE *out = alloc_stream(&text, &text_sz);

	if (which == TABLE_REQUESTS)
		requests_write_text(out, tables->profile, &tables->view, row_limit, page->width);
	else
		(which == TABLE_ENDPOINTS ? endpoints_write_text : own_code_write_text)(
			out, tables->profile, &tables->own_code, row_limit, page->width);
	fclose(out);
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		page_new_line(page);
		page_put(page, line == text ? title : STYLE_PLAIN, line);
		if (line == text)
			page_fill_line(page, title);
	}
	free(text);
}

/* It always takes the same lines, so that nothing below it moves. */
static void place_own_code(struct page *page, size_t height, const struct tables *tables,
			   const struct controls *controls)
{
	size_t row_cnt = height * OWN_CODE_ROWS_PERCENT / 100;
	struct page table = { .width = page->width };
	enum leading_table lead = tables->profile->has_requests	     ? TABLE_REQUESTS
				  : tables->own_code.endpoints.count ? TABLE_ENDPOINTS
								     : TABLE_OWN_CODE;

	draw_leading_table(&table, tables,
			   lead + controls->leading_table_turn_cnt % (TABLE_OWN_CODE + 1 - lead),
			   row_cnt, STYLE_BAND);
	page_append(page, &table, 0, row_cnt + 2);
	page_clear(&table);
}

static void place_threads(struct page *page, size_t shown_cnt, const struct tables *tables,
			  struct controls *controls)
{
	struct scroll *scroll = &controls->scrolls[PANE_THREADS];
	size_t chosen = tables->chosen_row;

	if (chosen != NO_ROW)
		scroll->first_row = max_u64(min_u64(scroll->first_row, chosen),
					    excess_u64(chosen + 1, shown_cnt));
	fit_scroll(scroll, tables->subjects.count, shown_cnt);
	draw_thread_titles(page, tables, title_style(controls, PANE_THREADS));
	for (size_t row = scroll->first_row; row < end_row(scroll, tables->subjects.count); row++)
		draw_thread(page, tables, row, row == chosen);
}

static void place_functions(struct page *page, size_t end_line, const struct tables *tables,
			    struct controls *controls)
{
	struct scroll *scroll = &controls->scrolls[PANE_FUNCTIONS];
	size_t row_cnt = tables->functions.count;
	bool has_heading = lines_left(page, end_line) > 3;

	fit_scroll(scroll, row_cnt, excess_u64(lines_left(page, end_line), 1 + has_heading));
	if (has_heading) {
		draw_function_heading(page, tables, &controls->query);
		draw_position(page, scroll, row_cnt);
	}
	draw_function_titles(page, tables, &controls->query, title_style(controls, PANE_FUNCTIONS));
	for (size_t row = scroll->first_row; row < end_row(scroll, row_cnt); row++)
		draw_function(page, tables, &controls->query, row);
	if (!row_cnt && scroll->shown_cnt)
		draw_no_functions(page, tables);
}

static void place_tables(struct page *page, size_t height, size_t end_line,
			 const struct tables *tables, struct controls *controls)
{
	if (height < BOTH_TABLES_MIN_HEIGHT) {
		if (controls->focus == PANE_THREADS)
			place_threads(page, excess_u64(lines_left(page, end_line), 1), tables,
				      controls);
		else
			place_functions(page, end_line, tables, controls);
		return;
	}
	if (height >= STATES_MIN_HEIGHT && page->width >= STATES_MIN_WIDTH)
		draw_states(page, tables);
	if (height >= OWN_CODE_MIN_HEIGHT && page->width >= STATES_MIN_WIDTH)
		place_own_code(page, height, tables, controls);

	/* Not by the lines that are left, which a message changes. */
	size_t room_cnt = lines_left(page, height - 4) * THREAD_ROWS_PERCENT / 100;

	place_threads(page, max_u64(room_cnt, 1), tables, controls);
	page_new_line(page);
	draw_position(page, &controls->scrolls[PANE_THREADS], tables->subjects.count);
	place_functions(page, end_line, tables, controls);
}

static void place_text(struct page *page, size_t end_line, const struct scene *scene,
		       struct controls *controls)
{
	struct scroll *scroll = &controls->scrolls[controls->focus];
	struct page text = { .width = page->width };

	page_new_line(page);
	if (controls->focus == PANE_HELP) {
		page_put(page, STYLE_STRONG, "Help");
		draw_help(&text);
	} else if (controls->focus == PANE_NOTES) {
		page_put(page, STYLE_STRONG, "Losses and notes since the start");
		draw_notes(&text, scene->total);
	} else {
		page_put(page, STYLE_STRONG, "The command's output");
		page_wrap(&text, STYLE_PLAIN, scene->output);
	}
	if (!text.rows.count)
		page_wrap(&text, STYLE_FAINT, "  Nothing so far.");
	fit_scroll(scroll, text.rows.count, lines_left(page, end_line));
	scroll->is_at_end = controls->focus == PANE_OUTPUT &&
			    end_row(scroll, text.rows.count) == text.rows.count;
	draw_position(page, scroll, text.rows.count);
	page_append(page, &text, scroll->first_row, scroll->shown_cnt);
	page_clear(&text);
}

static void draw_badges(struct page *page, const struct scene *scene,
			const struct controls *controls)
{
	if (scene->command_status)
		page_format(page, STYLE_CURSOR, " EXITED WITH %d ", scene->command_status);
	else if (scene->has_ended)
		page_put(page, STYLE_CURSOR, " EXITED ");
	if (controls->is_paused)
		page_put(page, STYLE_CURSOR, " PAUSED ");
	if (page_room(page) < page->width)
		page_put(page, STYLE_PLAIN, " ");
}

void layout_screen(struct page *page, size_t height, const struct scene *scene,
		   struct controls *controls)
{
	bool shows_tables = controls->focus == controls->table_focus;
	struct page body = { .width = page->width }, foot = body;

	if (shows_tables && height >= CAVEATS_MIN_HEIGHT) {
		draw_caveat_line(&foot, scene->tables,
				 controls->shows_totals ? 0 : scene->lost_cnt);
		draw_note_line(&foot, scene->tables->profile);
	}
	if (scene->message)
		page_wrap(&foot, STYLE_STRONG, scene->message);
	draw_keys(&foot, controls);

	size_t end_line = excess_u64(height, foot.rows.count);

	page_new_line(&body);
	draw_badges(&body, scene, controls);
	draw_extent(&body, scene->tables, controls->shows_totals);
	if (shows_tables)
		place_tables(&body, height, end_line, scene->tables, controls);
	else
		place_text(&body, end_line, scene, controls);
	page_append(page, &body, 0, end_line);
	page_append(page, &foot, 0, foot.rows.count);
	page_clear(&body);
	page_clear(&foot);
}

static void draw_omitted(struct page *page, size_t row_cnt, size_t limit)
{
	if (row_cnt <= limit)
		return;
	page_new_line(page);
	page_format(page, STYLE_PLAIN, "  and %zu more", row_cnt - limit);
}

static void draw_snapshot(struct page *page, const struct tables *tables, const struct query *query,
			  bool shows_totals)
{
	const struct profile *profile = tables->profile;
	time_t end_s = (time_t)((profile->start_unix_ns + profile->duration_ns) / NS_PER_S);
	char end[32] = "";

	strftime(end, sizeof(end), "%F %T UTC  ", gmtime_r(&end_s, &(struct tm){ 0 }));
	page_new_line(page);
	page_put(page, STYLE_PLAIN, end);
	draw_extent(page, tables, shows_totals);
	draw_states(page, tables);
	if (tables->profile->has_requests)
		draw_leading_table(page, tables, TABLE_REQUESTS, SNAPSHOT_OWN_CODE_ROWS,
				   STYLE_PLAIN);
	if (tables->own_code.endpoints.count)
		draw_leading_table(page, tables, TABLE_ENDPOINTS, SNAPSHOT_OWN_CODE_ROWS,
				   STYLE_PLAIN);
	if (tables->own_code.entries.count)
		draw_leading_table(page, tables, TABLE_OWN_CODE, SNAPSHOT_OWN_CODE_ROWS,
				   STYLE_PLAIN);
	draw_thread_titles(page, tables, STYLE_PLAIN);
	for (size_t row = 0; row < min_u64(tables->subjects.count, SNAPSHOT_THREAD_ROWS); row++)
		draw_thread(page, tables, row, false);
	draw_omitted(page, tables->subjects.count, SNAPSHOT_THREAD_ROWS);
	draw_function_heading(page, tables, query);
	draw_function_titles(page, tables, query, STYLE_PLAIN);
	for (size_t row = 0; row < min_u64(tables->functions.count, SNAPSHOT_FUNCTION_ROWS); row++)
		draw_function(page, tables, query, row);
	draw_omitted(page, tables->functions.count, SNAPSHOT_FUNCTION_ROWS);
	draw_caveat_line(page, tables, 0);
	draw_notes(page, profile);
	page_new_line(page);
}

char *layout_snapshot(const struct profile *profile, bool shows_totals)
{
	static const struct query query;
	struct page page = { .width = SNAPSHOT_WIDTH, .lets_lines_run = true };
	struct tables *tables = tables_new(profile, &query);

	draw_snapshot(&page, tables, &query, shows_totals);

	char *text = page_to_text(&page);

	page_clear(&page);
	tables_free(tables);
	return text;
}
