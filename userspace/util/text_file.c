#include "util/text_file.h"

#include "util/alloc.h"

#include <iconv.h>
#include <stdbool.h>
#include <string.h>

#define UTF8_BOM "\xef\xbb\xbf"

static const char *const blanks[] = { " ", "\t", "\xc2\xa0" };

static char *from_utf16(const char *bytes, size_t size, size_t *out_sz)
{
	size_t room_sz = 2 * size;
	char *text = alloc_zeroed(room_sz + 1, 1), *end = text;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool is_open = converter != (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr) */
	bool converted =
		is_open && iconv(converter, (char **)&bytes, &size, &end, &room_sz) != (size_t)-1;

	if (is_open)
		iconv_close(converter);
	*out_sz = end - text;
	if (converted)
		return text;
	free(text);
	return NULL;
}

size_t text_file_bom_size(const char *bytes, size_t size)
{
	size_t bom_sz = strlen(UTF8_BOM);

	return size >= bom_sz && !memcmp(bytes, UTF8_BOM, bom_sz) ? bom_sz : 0;
}

char *text_file_decode(const char *bytes, size_t size)
{
	char *text;

	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
		text = from_utf16(bytes, size, &size);
	} else {
		size_t bom_sz = text_file_bom_size(bytes, size);

		size -= bom_sz;
		text = memcpy(alloc_zeroed(size + 1, 1), bytes + bom_sz, size);
	}
	if (!text || strlen(text) == size)
		return text;
	free(text);
	return NULL;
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
