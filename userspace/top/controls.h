/* What the user has chosen, and what each key does to it. */
#pragma once

#include "top/tables.h"

/* A key is a Unicode character, or one of these. */
enum key {
	KEYPRESS_UP = 0x110000,
	KEYPRESS_DOWN,
	KEYPRESS_PAGE_UP,
	KEYPRESS_PAGE_DOWN,
	KEYPRESS_HOME,
	KEYPRESS_END,
	KEYPRESS_BACKSPACE,
	KEYPRESS_ENTER,
	KEYPRESS_ESCAPE,
	KEYPRESS_UNKNOWN,
};

/* What the arrows move. The first two share the screen, and the others take all of it. */
enum pane {
	PANE_THREADS,
	PANE_FUNCTIONS,
	PANE_HELP,
	PANE_NOTES,
	PANE_OUTPUT,
	PANE_CNT,
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_PATH,
};

/* The layout keeps it up to date, and within the rows that there are. */
struct scroll {
	size_t first_row;
	size_t shown_cnt;
	bool is_at_end; /* and stays there as rows are added */
};

struct controls {
	struct query query;
	bool shows_totals;
	uint32_t leading_table_turn_cnt;
	bool is_paused;
	bool has_output; /* a launched command's */
	enum pane focus;
	enum pane table_focus; /* to go back to */
	struct scroll scrolls[PANE_CNT];
	enum prompt prompt;
	char path[TYPED_MAX_BYTES];
};

enum action {
	ACTION_REDRAW,
	ACTION_REQUERY, /* the tables are out of date */
	ACTION_SAVE,
	ACTION_SAVE_AS, /* at the controls' path */
	ACTION_QUIT,
};

enum action controls_press(struct controls *controls, const struct tables *tables, int key);
