#include "util/alloc.h"

#include "util/own_limits.h"

#include <stdarg.h>
#include <string.h>

static void *checked(void *block)
{
	if (!block) {
		struct failure failure = {
			"out of memory. Free some, or work on a shorter recording."
		};

		own_limits_check_memory(&failure);
		fprintf(stderr, "pitviper: %s\n", failure.text);
		_Exit(EXIT_FAILURE);
	}
	return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_resize(void *block, size_t count, size_t size)
{
	return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *alloc_copy(const void *data, size_t size)
{
	void *copy = alloc_resize(NULL, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *alloc_string(const char *text)
{
	return checked(strdup(text));
}

char *alloc_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

FILE *alloc_stream(char **out_text, size_t *out_sz)
{
	return checked(open_memstream(out_text, out_sz));
}

void *vec_make_room(void *items, size_t *capacity, size_t count, size_t item_sz)
{
	if (count < *capacity)
		return items;
	*capacity = 2 * count + 8;
	return alloc_resize(items, *capacity, item_sz);
}
