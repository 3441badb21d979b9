#include "top/page.h"

#include "portable.h"
#include "util/text.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <utf8proc.h>

static bool locale_can_show(wchar_t character)
{
	char bytes[MB_LEN_MAX];

	return wcwidth(character) >= 0 &&
	       wcrtomb(bytes, character, &(mbstate_t){ 0 }) != (size_t)-1;
}

static const wchar_t *cut_mark(void)
{
	return locale_can_show(L'…') ? L"…" : L"..";
}

/* Returns characters that all have a width, for the caller to free. */
static wchar_t *to_showable(const char *text)
{
	char *printable = text_printable(text);
	/* The most growth is from two bytes to the six characters of an escape. */
	size_t capacity = 3 * strlen(printable) + 1, count = 0;
	wchar_t *showable = alloc_zeroed(capacity, sizeof(*showable));

	for (const uint8_t *at = (const uint8_t *)printable; *at;) {
		utf8proc_int32_t code_point;

		at += utf8proc_iterate(at, -1, &code_point);
		if (locale_can_show(code_point))
			showable[count++] = code_point;
		else
			count +=
				swprintf(showable + count, capacity - count,
					 code_point > 0xffff ? L"\\U%08x" : L"\\u%04x", code_point);
	}
	free(printable);
	return showable;
}

static int cells_of(const wchar_t *text)
{
	return wcswidth(text, wcslen(text));
}

/* Returns how many characters fit. */
static size_t fit(const wchar_t *text, int cell_cnt)
{
	size_t count = 0;

	while (text[count] && (cell_cnt -= wcwidth(text[count])) >= 0)
		count++;
	return count;
}

static struct page_line *last_line(const struct page *page)
{
	return &page->rows.items[page->rows.count - 1];
}

static void put_characters(struct page *page, enum style style, const wchar_t *text, size_t count)
{
	struct page_line *line = last_line(page);

	if (!page->lets_lines_run)
		count = min_u64(count, fit(text, page_room(page)));
	for (size_t i = 0; i < count; i++) {
		vec_push(&line->glyphs, (struct glyph){ text[i], style });
		line->cell_cnt += wcwidth(text[i]);
	}
}

static void pad_to(struct page *page, enum style style, int end_cell)
{
	for (int left = end_cell - last_line(page)->cell_cnt; left > 0; left--)
		put_characters(page, style, L" ", 1);
}

void page_clear(struct page *page)
{
	vec_for_each(line, &page->rows)
		free(line->glyphs.items);
	free(page->rows.items);
	memset(&page->rows, 0, sizeof(page->rows));
}

void page_new_line(struct page *page)
{
	vec_push(&page->rows, (struct page_line){ 0 });
}

int page_room(const struct page *page)
{
	return (int)excess_u64(page->width, last_line(page)->cell_cnt);
}

int page_measure(const char *text)
{
	wchar_t *showable = to_showable(text);
	int cell_cnt = cells_of(showable);

	free(showable);
	return cell_cnt;
}

void page_put(struct page *page, enum style style, const char *text)
{
	wchar_t *showable = to_showable(text);

	put_characters(page, style, showable, wcslen(showable));
	free(showable);
}

void page_format(struct page *page, enum style style, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	page_put(page, style, text);
}

void page_put_column(struct page *page, enum style style, const char *text, int cell_cnt)
{
	wchar_t *showable = to_showable(text);
	int end_cell = last_line(page)->cell_cnt + cell_cnt;
	int mark_cells = cells_of(showable) > cell_cnt ? cells_of(cut_mark()) : 0;

	put_characters(page, style, showable, fit(showable, cell_cnt - mark_cells));
	put_characters(page, style, cut_mark(), min_u64(mark_cells, cell_cnt));
	pad_to(page, style, end_cell);
	free(showable);
}

void page_put_ending(struct page *page, enum style style, const char *text)
{
	wchar_t *showable = to_showable(text), *start = showable;
	int excess_cells = cells_of(showable) - page_room(page);

	if (excess_cells > 0 && !page->lets_lines_run) {
		put_characters(page, style, cut_mark(), wcslen(cut_mark()));
		for (excess_cells += cells_of(cut_mark()); *start && excess_cells > 0; start++)
			excess_cells -= wcwidth(*start);
	}
	put_characters(page, style, start, wcslen(start));
	free(showable);
}

void page_fill_line(struct page *page, enum style style)
{
	pad_to(page, style, page->width);
}

static void wrap_paragraph(struct page *page, enum style style, const wchar_t *text)
{
	/* Later lines hang under the first. */
	int indent_cells = (int)min_u64(wcsspn(text, L" "), page->width / 4);

	for (bool is_first = true; is_first || *text; is_first = false) {
		page_new_line(page);
		pad_to(page, STYLE_PLAIN, is_first ? 0 : indent_cells);

		size_t count = fit(text, page_room(page)), at_space = count;

		while (text[count] && at_space && text[at_space] != L' ')
			at_space--;
		if (at_space > wcsspn(text, L" "))
			count = at_space;
		put_characters(page, style, text, count);
		/* A character that is wider than the page has to be dropped. */
		text += count ? count : *text != 0;
		text += wcsspn(text, L" ");
	}
}

void page_wrap(struct page *page, enum style style, const char *text)
{
	while (*text) {
		size_t size = strcspn(text, "\n");
		char *paragraph = alloc_format("%.*s", (int)size, text);
		wchar_t *showable = to_showable(paragraph);

		wrap_paragraph(page, style, showable);
		free(showable);
		free(paragraph);
		text += size + (text[size] == '\n');
	}
}

void page_append(struct page *page, const struct page *from, size_t first_line, size_t line_cnt)
{
	for (size_t i = first_line; i < first_line + line_cnt; i++) {
		page_new_line(page);
		if (i >= from->rows.count)
			continue;
		vec_for_each(glyph, &from->rows.items[i].glyphs)
			vec_push(&last_line(page)->glyphs, *glyph);
		last_line(page)->cell_cnt = from->rows.items[i].cell_cnt;
	}
}

char *page_to_text(const struct page *page)
{
	size_t character_cnt = 1;
	mbstate_t shift = { 0 };

	vec_for_each(line, &page->rows)
		character_cnt += line->glyphs.count + 1;

	char *text = alloc_zeroed(character_cnt, MB_CUR_MAX), *end = text;

	vec_for_each(line, &page->rows) {
		size_t count = line->glyphs.count;

		while (count && line->glyphs.items[count - 1].character == L' ')
			count--;
		for (size_t i = 0; i < count; i++)
			end += wcrtomb(end, line->glyphs.items[i].character, &shift);
		*end++ = '\n';
	}
	return text;
}
