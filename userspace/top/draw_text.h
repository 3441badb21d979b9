/* Draws what is said in words: the heading, the caveats, the keys and the help. */
#pragma once

#include "top/controls.h"
#include "top/page.h"

/* Adds the stretch of time and the numbers of processes and threads to the last line. */
void draw_extent(struct page *page, const struct tables *tables, bool shows_totals);
/* A line for the estimates and losses, if there are any. The count is since the start, or 0. */
void draw_caveat_line(struct page *page, const struct tables *tables, uint64_t all_lost_cnt);
/* A line with the start of the latest note, if there is one. */
void draw_note_line(struct page *page, const struct profile *profile);
/* The losses and notes in full. */
void draw_notes(struct page *page, const struct profile *profile);
/* The line of keys, or the prompt. */
void draw_keys(struct page *page, const struct controls *controls);
void draw_help(struct page *page);
