/*
 * Lines of styled text, for a screen or a stream. All text enters here, and whatever a terminal
 * would obey, or the locale can't show, is spelled out.
 */
#pragma once

#include "profile/profile.h"

#include <wchar.h>

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_BAND, /* the titles of a table that the arrows don't move */
	STYLE_FOCUS,
	STYLE_CURSOR,
	STYLE_WARNING,
	STYLE_STATE, /* plus an enum thread_state */
	STYLE_CNT = STYLE_STATE + STATE_CNT,
};

struct glyph {
	wchar_t character;
	enum style style;
};

struct page_line {
	VEC(struct glyph) glyphs;
	int cell_cnt;
};

struct page {
	int width;
	bool lets_lines_run; /* past the width, which then only guides the layout */
	VEC(struct page_line) rows;
};

void page_clear(struct page *page);
void page_new_line(struct page *page);
/* The cells that are left on the last line. */
int page_room(const struct page *page);
int page_measure(const char *text);

/* These add to the last line. What doesn't fit is cut off. */
void page_put(struct page *page, enum style style, const char *text);
void page_format(struct page *page, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Padded, or cut with a mark. */
void page_put_column(struct page *page, enum style style, const char *text, int cell_cnt);
/* Cuts the start instead, since a function's name comes after its path. */
void page_put_ending(struct page *page, enum style style, const char *text);
void page_fill_line(struct page *page, enum style style);

/* Adds as many lines as the text takes, and breaks them at its newlines and spaces. */
void page_wrap(struct page *page, enum style style, const char *text);
/* Copies a range of another page's lines, with blank ones for any that it lacks. */
void page_append(struct page *page, const struct page *from, size_t first_line, size_t line_cnt);
/* Returns it in the locale's encoding, with no styles, for the caller to free. */
char *page_to_text(const struct page *page);
