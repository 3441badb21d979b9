#include "top/controls.h"

#include "portable.h"

#include <string.h>
#include <utf8proc.h>

#define CONTROL(letter) ((letter) - 'A' + 1)
#define UTF8_MAX_BYTES 4

static void edit(char *text, int key)
{
	size_t size = strlen(text);

	if (key == KEYPRESS_BACKSPACE) {
		/* All of a character's bytes. */
		while (size && (text[--size] & 0xc0) == 0x80)
			continue;
	} else if (key == CONTROL('U') || key == KEYPRESS_ESCAPE) {
		size = 0;
	} else if (key >= ' ' && key < KEYPRESS_UP && size + UTF8_MAX_BYTES < TYPED_MAX_BYTES) {
		size += utf8proc_encode_char(key, (utf8proc_uint8_t *)text + size);
	}
	text[size] = '\0';
}

static void rewind_functions(struct controls *controls)
{
	controls->scrolls[PANE_FUNCTIONS] = (struct scroll){ 0 };
}

static enum action press_at_prompt(struct controls *controls, int key)
{
	enum prompt prompt = controls->prompt;

	if (key == KEYPRESS_ENTER || key == KEYPRESS_ESCAPE)
		controls->prompt = PROMPT_NONE;
	if (prompt == PROMPT_PATH) {
		edit(controls->path, key);
		return key == KEYPRESS_ENTER && *controls->path ? ACTION_SAVE_AS : ACTION_REDRAW;
	}
	edit(controls->query.filter, key);
	rewind_functions(controls);
	return ACTION_REQUERY;
}

/* Returns false for a key that isn't a movement. The row may end up past the last. */
static bool move_row(size_t *row, int key, size_t page_row_cnt)
{
	if (key == KEYPRESS_UP || key == 'k' || key == KEYPRESS_PAGE_UP)
		*row = excess_u64(*row, key == KEYPRESS_PAGE_UP ? page_row_cnt : 1);
	else if (key == KEYPRESS_DOWN || key == 'j' || key == KEYPRESS_PAGE_DOWN)
		*row += key == KEYPRESS_PAGE_DOWN ? page_row_cnt : 1;
	else if (key == KEYPRESS_HOME || key == KEYPRESS_END)
		*row = key == KEYPRESS_HOME ? 0 : UINT32_MAX;
	else
		return false;
	return true;
}

static enum action press_to_move(struct controls *controls, const struct tables *tables, int key)
{
	struct scroll *scroll = &controls->scrolls[controls->focus];
	size_t row = tables->chosen_row == NO_ROW ? scroll->first_row : tables->chosen_row;

	if (controls->focus != PANE_THREADS) {
		if (move_row(&scroll->first_row, key, scroll->shown_cnt))
			scroll->is_at_end = false;
		return ACTION_REDRAW;
	}
	if (!tables->subjects.count || !move_row(&row, key, scroll->shown_cnt))
		return ACTION_REDRAW;
	row = min_u64(row, tables->subjects.count - 1);
	controls->query.subject = row ? tables->subjects.items[row].subject : (struct subject){ 0 };
	rewind_functions(controls);
	return ACTION_REQUERY;
}

/* Returns false for a key that has nothing to do with it. */
static bool change_query(struct query *query, int key)
{
	if (key >= '1' && key < '1' + FIGURE_CNT) {
		query->figure = key - '1';
		query->by_name = query->is_reversed = false;
	} else if (key == '1' + FIGURE_CNT) {
		query->by_name = true;
		query->is_reversed = false;
	} else if (key == 'r') {
		query->is_reversed = !query->is_reversed;
	} else if (key == 'l') {
		query->by_line = !query->by_line;
	} else if (key == 'H') {
		query->hides_threads = !query->hides_threads;
		query->subject.tid = 0;
	} else if (key == KEYPRESS_ESCAPE) {
		query->subject = (struct subject){ 0 };
		*query->filter = '\0';
	} else {
		return false;
	}
	return true;
}

static void toggle_pane(struct controls *controls, enum pane pane)
{
	controls->focus = controls->focus == pane ? controls->table_focus : pane;
	controls->scrolls[pane] = (struct scroll){ .is_at_end = pane == PANE_OUTPUT };
}

static enum action press_at_tables(struct controls *controls, const struct tables *tables, int key)
{
	if (change_query(&controls->query, key)) {
		rewind_functions(controls);
		return ACTION_REQUERY;
	}
	switch (key) {
	case '\t':
		controls->focus = controls->focus == PANE_THREADS ? PANE_FUNCTIONS : PANE_THREADS;
		controls->table_focus = controls->focus;
		return ACTION_REDRAW;
	case 't':
		controls->shows_totals = !controls->shows_totals;
		return ACTION_REQUERY;
	case 'e':
		controls->leading_table_turn_cnt++;
		return ACTION_REDRAW;
	case 'p':
	case ' ':
		controls->is_paused = !controls->is_paused;
		return ACTION_REQUERY;
	case '/':
		controls->prompt = PROMPT_FILTER;
		return ACTION_REDRAW;
	case 'S':
		controls->prompt = PROMPT_PATH;
		*controls->path = '\0';
		return ACTION_REDRAW;
	case 's':
		return ACTION_SAVE;
	case 'q':
		return ACTION_QUIT;
	default:
		return press_to_move(controls, tables, key);
	}
}

enum action controls_press(struct controls *controls, const struct tables *tables, int key)
{
	if (controls->prompt)
		return press_at_prompt(controls, key);
	if (key == '?' || key == 'h')
		toggle_pane(controls, PANE_HELP);
	else if (key == 'n')
		toggle_pane(controls, PANE_NOTES);
	else if (key == 'o' && controls->has_output)
		toggle_pane(controls, PANE_OUTPUT);
	else if (controls->focus == controls->table_focus)
		return press_at_tables(controls, tables, key);
	else if (key == 'q' || key == KEYPRESS_ESCAPE)
		controls->focus = controls->table_focus;
	else
		return press_to_move(controls, tables, key);
	return ACTION_REDRAW;
}
