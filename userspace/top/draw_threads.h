/* Draws the processes and threads, with a bar of each one's states. */
#pragma once

#include "top/page.h"
#include "top/tables.h"

/* The chosen subject's share of each state, which is also the key to the bars. */
void draw_states(struct page *page, const struct tables *tables);
void draw_thread_titles(struct page *page, const struct tables *tables, enum style style);
void draw_thread(struct page *page, const struct tables *tables, size_t row, bool has_cursor);
/* A state's letter in a bar. */
void draw_state_mark(struct page *page, enum thread_state state);
