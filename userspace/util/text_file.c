#include "util/text_file.h"

#include "util/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16_BOM 0xfeff

static const char *const blanks[] = { " ", "\t", "\xc2\xa0" };

/* The bytes start with a BOM. Not by iconv(), which loads a module that a host may lack. */
static char *from_utf16(const char *bytes, size_t size, size_t *out_sz)
{
	uint16_t *units = alloc_copy(bytes, size);

	if (units[0] != UTF16_BOM)
		swab(bytes, units, (ssize_t)size);

	char *text = size % 2 ? NULL : (char *)u16_to_u8(units, size / 2, NULL, out_sz);

	free(units);
	return text;
}

size_t text_file_bom_size(const char *bytes, size_t size)
{
	size_t bom_sz = strlen(UTF8_BOM);

	return size >= bom_sz && !memcmp(bytes, UTF8_BOM, bom_sz) ? bom_sz : 0;
}

char *text_file_decode(const char *bytes, size_t size)
{
	bool is_utf16 =
		size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
	char *utf8 = is_utf16 ? from_utf16(bytes, size, &size) : alloc_copy(bytes, size),
	     *text = NULL;

	if (utf8 && !memchr(utf8, '\0', size)) {
		size_t bom_sz = text_file_bom_size(utf8, size);

		text = memcpy(alloc_zeroed(size + 1, 1), utf8 + bom_sz, size - bom_sz);
	}
	free(utf8);
	return text;
}

char *text_file_end_line(char *end)
{
	char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');

	*end = '\0';
	return next;
}

char *text_file_next_line(char **text)
{
	char *line = *text;

	if (!*line)
		return NULL;
	*text = text_file_end_line(line + strcspn(line, "\r\n"));
	return line;
}

/* Returns the size of the blank that starts or ends the bytes, or 0. */
static size_t blank_size(const char *bytes, size_t size, bool at_end)
{
	for (size_t i = 0; i < ARRAY_LEN(blanks); i++) {
		size_t blank_sz = strlen(blanks[i]);

		if (size >= blank_sz &&
		    !memcmp(bytes + (at_end ? size - blank_sz : 0), blanks[i], blank_sz))
			return blank_sz;
	}
	return 0;
}

char *text_file_trim(char *text)
{
	size_t size = strlen(text), blank_sz;

	while ((blank_sz = blank_size(text, size, false))) {
		text += blank_sz;
		size -= blank_sz;
	}
	while ((blank_sz = blank_size(text, size, true)))
		size -= blank_sz;
	text[size] = '\0';
	return text;
}
