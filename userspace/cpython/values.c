#include "cpython/values.h"

#include "arch.h"
#include "cpython/objects.h"
#include "profile/secret_words.h"
#include "util/text.h"
#include "walk/records.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SHOWN_TEXT_MAX_BYTES 100
#define SHOWN_ITEMS_MAX 6
#define SHOWN_DEPTH_MAX 2
/* Of a dict, among which its first items are looked for. Deleted ones leave gaps. */
#define SEARCHED_ENTRIES_MAX 64
#define TYPE_NAME_MAX_BYTES 100
#define UNREADABLE "<unreadable>"

struct speller {
	const struct interpreter *interpreter;
	const struct py_heap *heap;
	FILE *out;
};

static void write_value(const struct speller *speller, uint64_t addr, int depth);

/* Returns NULL if it can't be read. */
static char *read_type_name(const struct py_heap *heap, uint64_t addr)
{
	uint64_t name_addr = py_word(heap, py_type_of(heap, addr), heap->tasks.type_name);
	char name[TYPE_NAME_MAX_BYTES] = "";
	size_t size = min_u64(sizeof(name), MIN_PAGE_SZ - name_addr % MIN_PAGE_SZ);

	/* Its mapping may end with its page. */
	if (!name_addr || (!memory_read(heap->memory, name, sizeof(name), name_addr) &&
			   !memory_read(heap->memory, name, size, name_addr)))
		return NULL;
	return text_from_bytes(name, strnlen(name, sizeof(name)));
}

static void write_int(const struct speller *speller, uint64_t addr)
{
	char text[48] = "", *start = text + sizeof(text) - 1;
	struct py_int number;

	if (!py_read_int(speller->interpreter, addr, &number)) {
		fputs("<int>", speller->out);
		return;
	}
	do
		*--start = (char)('0' + number.magnitude % 10);
	while (number.magnitude /= 10);
	fprintf(speller->out, "%s%s", number.is_negative ? "-" : "", start);
}

/* With the fewest digits that read back as the same number. */
static void write_float(const struct speller *speller, uint64_t addr)
{
	uint64_t bits = py_nth_field(speller->heap, addr, 0);
	double number;
	char text[32];

	memcpy(&number, &bits, sizeof(number));
	for (int digit_cnt = 15; digit_cnt <= 17; digit_cnt++) {
		snprintf(text, sizeof(text), "%.*g", digit_cnt, number);
		if (strtod(text, NULL) == number)
			break;
	}
	fprintf(speller->out, "%s%s", text, isfinite(number) && !strpbrk(text, ".e") ? ".0" : "");
}

/* Of a str or bytes. Returns NULL for any other object. */
static char *read_text(const struct speller *speller, uint64_t addr)
{
	const struct py_heap *heap = speller->heap;
	uint8_t bytes[NAME_MAX_BYTES];

	if (!py_is_instance(heap, addr, TYPE_IS_BYTES))
		return py_read_str(speller->interpreter, addr);

	size_t size = min_u64(py_bytes_size(speller->interpreter, addr), sizeof(bytes));

	return !size || memory_read(heap->memory, bytes, size, addr + heap->frames.bytes_data)
		       ? text_from_bytes(bytes, size)
		       : NULL;
}

/* Takes the text. A URL may have a password or a token, whatever its variable is called. */
static char *mask_url(char *text)
{
	char *masked;
	size_t masked_sz;

	if (!strstr(text, "://"))
		return text;

	FILE *out = alloc_stream(&masked, &masked_sz);

	if (secret_print_harmless_start(out, text, false))
		fputs(SECRET_MASK, out);
	fclose(out);
	free(text);
	return masked;
}

static bool is_name_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-';
}

/* Takes the text. It may be a request's path with its query, a form, JSON or headers. */
static char *mask_fields(char *text)
{
	const char *name = text, *name_end = text;

	for (const char *at = text; *at; at++) {
		if ((*at == '?' && *text == '/') ||
		    (strchr("=:", *at) && secret_is_named(name, name_end - name))) {
			char *masked = alloc_format("%.*s" SECRET_MASK, (int)(at + 1 - text), text);

			free(text);
			return masked;
		}
		if (is_name_char(*at) && at != name_end)
			name = at;
		if (is_name_char(*at))
			name_end = at + 1;
	}
	return text;
}

static void write_text(const struct speller *speller, uint64_t addr, const char *prefix)
{
	char *text = read_text(speller, addr);

	if (!text) {
		fputs(UNREADABLE, speller->out);
		return;
	}
	text = mask_fields(mask_url(text));

	size_t size = strnlen(text, SHOWN_TEXT_MAX_BYTES);

	while (text_is_inside_character(text + size))
		size--;
	fprintf(speller->out, "%s'%.*s'%s", prefix, (int)size, text, text[size] ? "…" : "");
	free(text);
}

/* NOLINTBEGIN(misc-no-recursion): SHOWN_DEPTH_MAX bounds it. */
static void write_named(const struct speller *speller, const char *name, uint64_t addr, int depth)
{
	if (name && secret_is_named(name, strlen(name)))
		fputs(SECRET_MASK, speller->out);
	else
		write_value(speller, addr, depth);
}

/* A dict's item, or a pair such as a header. */
static void write_pair(const struct speller *speller, uint64_t key_addr, const char *separator,
		       uint64_t value_addr, int depth)
{
	char *name = read_text(speller, key_addr);

	write_value(speller, key_addr, depth);
	fputs(separator, speller->out);
	write_named(speller, name, value_addr, depth);
	free(name);
}

static void write_rest(const struct speller *speller, uint64_t shown_cnt, uint64_t count)
{
	if (shown_cnt < count)
		fprintf(speller->out, "%s… %" PRIu64 " in all", shown_cnt ? ", " : "", count);
}

static void write_sequence(const struct speller *speller, uint64_t addr, bool is_tuple, int depth)
{
	const struct py_heap *heap = speller->heap;
	__u64 (*item_at)(const struct py_heap *, __u64, __u64) =
		is_tuple ? py_tuple_item : py_list_item;
	uint64_t count = py_word(heap, addr, heap->frames.object_item_cnt);
	uint64_t shown_cnt = depth < SHOWN_DEPTH_MAX ? min_u64(count, SHOWN_ITEMS_MAX) : 0;

	fputc(is_tuple ? '(' : '[', speller->out);
	if (shown_cnt == 2)
		write_pair(speller, item_at(heap, addr, 0), ", ", item_at(heap, addr, 1),
			   depth + 1);
	for (uint64_t i = 0; shown_cnt != 2 && i < shown_cnt; i++) {
		char *before = i ? read_text(speller, item_at(heap, addr, i - 1)) : NULL;

		fputs(i ? ", " : "", speller->out);
		/* In a command's words, an option names the next. */
		write_named(speller, before && *before == '-' ? before : NULL,
			    item_at(heap, addr, i), depth + 1);
		free(before);
	}
	write_rest(speller, shown_cnt, count);
	fputs(!is_tuple ? "]" : shown_cnt == 1 ? ",)" : ")", speller->out);
}

static void write_dict(const struct speller *speller, uint64_t addr, int depth)
{
	const struct py_heap *heap = speller->heap;
	struct py_entries entries = { 0 };
	uint64_t shown_cnt = 0;

	py_dict_entries(heap, addr, &entries);
	fputc('{', speller->out);
	for (uint64_t i = 0; depth < SHOWN_DEPTH_MAX && shown_cnt < SHOWN_ITEMS_MAX &&
			     i < min_u64(entries.count, SEARCHED_ENTRIES_MAX);
	     i++) {
		uint64_t value_addr = py_entry_value(heap, &entries, i);

		if (!value_addr)
			continue;
		fputs(shown_cnt++ ? ", " : "", speller->out);
		write_pair(speller, py_entry_key(heap, &entries, i), ": ", value_addr, depth + 1);
	}
	/* Its length comes first in a dict, as in a list. */
	write_rest(speller, shown_cnt, py_nth_field(heap, addr, 0));
	fputc('}', speller->out);
}

/* A subclass may mean anything by its contents, so it is shown by its type like any other. */
static void write_value(const struct speller *speller, uint64_t addr, int depth)
{
	char *type = read_type_name(speller->heap, addr);

	if (!type)
		fputs(UNREADABLE, speller->out);
	else if (!strcmp(type, "NoneType"))
		fputs("None", speller->out);
	else if (!strcmp(type, "bool"))
		fputs((uint32_t)py_nth_field(speller->heap, addr, 1) ? "True" : "False",
		      speller->out);
	else if (!strcmp(type, "int"))
		write_int(speller, addr);
	else if (!strcmp(type, "float"))
		write_float(speller, addr);
	else if (!strcmp(type, "str") || !strcmp(type, "bytes"))
		write_text(speller, addr, *type == 'b' ? "b" : "");
	else if (!strcmp(type, "list") || !strcmp(type, "tuple"))
		write_sequence(speller, addr, *type == 't', depth);
	else if (!strcmp(type, "dict"))
		write_dict(speller, addr, depth);
	else
		fprintf(speller->out, "<%s>", type);
	free(type);
}
/* NOLINTEND(misc-no-recursion) */

char *py_spell_value(const struct interpreter *interpreter, const char *name, uint64_t addr)
{
	char *text;
	size_t text_sz;
	struct speller speller = { interpreter, &interpreter->heap, alloc_stream(&text, &text_sz) };

	write_named(&speller, name, addr, 0);
	fclose(speller.out);
	return text;
}
