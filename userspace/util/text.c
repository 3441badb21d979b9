#include "util/text.h"

#include "portable.h"
#include "util/alloc.h"

#include <stdint.h>
#include <string.h>
#include <utf8proc.h>

/* The most that one input byte can become: \xNN. */
#define MAX_GROWTH 4
#define HEX_DIGITS "0123456789abcdef"

static char *put_escape(char *out, uint32_t value)
{
	if (value > 0xff)
		return out + sprintf(out, "\\u%04x", value);
	/* sprintf() would take seconds over a file of invalid bytes. */
	out = stpcpy(out, "\\x");
	*out++ = HEX_DIGITS[value >> 4];
	*out++ = HEX_DIGITS[value & 0xf];
	return out;
}

static char *put_code_point(char *out, uint32_t code_point)
{
	return out + utf8proc_encode_char((utf8proc_int32_t)code_point, (utf8proc_uint8_t *)out);
}

static bool moves_the_terminal(utf8proc_int32_t code_point)
{
	const utf8proc_property_t *property = utf8proc_get_property(code_point);

	return property->category == UTF8PROC_CATEGORY_CC ||
	       property->category == UTF8PROC_CATEGORY_ZL ||
	       property->category == UTF8PROC_CATEGORY_ZP ||
	       (code_point >= 0x202a && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

static char *escape(const uint8_t *bytes, size_t size, bool for_terminal)
{
	char *text = alloc_zeroed(size + 1, MAX_GROWTH);
	char *out = text;

	for (size_t at = 0; at < size;) {
		utf8proc_int32_t code_point;
		utf8proc_ssize_t used =
			utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(size - at), &code_point);

		if (used <= 0 || !code_point) {
			out = put_escape(out, bytes[at++]);
			continue;
		}
		out = for_terminal && moves_the_terminal(code_point)
			      ? put_escape(out, code_point)
			      : put_code_point(out, code_point);
		at += used;
	}
	return alloc_resize(text, out - text + 1, 1);
}

char *text_from_bytes(const void *bytes, size_t size)
{
	return escape(bytes, size, false);
}

char *text_from_code_points(const void *data, size_t size, size_t char_sz)
{
	char *text = alloc_zeroed(size + 1, MAX_GROWTH);
	char *out = text;

	for (size_t at = 0; char_sz && char_sz <= 4 && at + char_sz <= size; at += char_sz) {
		uint32_t code_point = 0;

		memcpy(&code_point, (const char *)data + at, char_sz);
		/* Python keeps an undecodable byte of a file name as a surrogate. */
		if (code_point >= 0xdc80 && code_point <= 0xdcff)
			out = put_escape(out, code_point & 0xff);
		else if (!code_point || !utf8proc_codepoint_valid((utf8proc_int32_t)code_point))
			out = put_escape(out, code_point);
		else
			out = put_code_point(out, code_point);
	}
	return alloc_resize(text, out - text + 1, 1);
}

bool text_has_surrogates(const void *data, size_t size, size_t char_sz)
{
	for (size_t at = 0; char_sz > 1 && char_sz <= 4 && at + char_sz <= size; at += char_sz) {
		uint32_t code_point = 0;

		memcpy(&code_point, (const char *)data + at, char_sz);
		if (code_point >= 0xd800 && code_point <= 0xdfff)
			return true;
	}
	return false;
}

char *text_printable(const char *text)
{
	return escape((const uint8_t *)text, strlen(text), true);
}

void text_print(FILE *out, const char *text)
{
	char *printable = text_printable(text);

	fputs(printable, out);
	free(printable);
}

/* Returns the cells that valid text takes within a limit, and sets how many bytes fit. */
static int measure(const char *text, int max_width, int *out_size)
{
	int width = 0;

	for (*out_size = 0; text[*out_size];) {
		utf8proc_int32_t code_point;
		int used =
			(int)utf8proc_iterate((const uint8_t *)text + *out_size, -1, &code_point);

		if (width + utf8proc_charwidth(code_point) > max_width)
			break;
		width += utf8proc_charwidth(code_point);
		*out_size += used;
	}
	return width;
}

int text_width(const char *text)
{
	char *printable = text_printable(text);
	int size;
	int width = measure(printable, INT32_MAX - 2, &size);

	free(printable);
	return width;
}

void text_print_column(FILE *out, const char *text, int width)
{
	char *printable = text_printable(text);
	bool cut = text_width(text) > width;
	int size;
	int used = measure(printable, width - cut, &size) + cut;

	fprintf(out, "%.*s%s%*s", size, printable, cut ? "…" : "", width - used, "");
	free(printable);
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text);

	return size >= strlen(suffix) && !strcmp(text + size - strlen(suffix), suffix);
}

const char *text_plural(unsigned long long count, const char *one, const char *many)
{
	return count == 1 ? one : many;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash_step(hash, (uint8_t)*text++);
	return hash;
}
