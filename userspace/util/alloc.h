/* Allocation that never returns NULL, and a growing array. Out of memory ends the program. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

void *alloc_zeroed(size_t count, size_t size);
void *alloc_resize(void *block, size_t count, size_t size);
void *alloc_copy(const void *data, size_t size);
char *alloc_string(const char *text);
char *alloc_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* As open_memstream(). */
FILE *alloc_stream(char **out_text, size_t *out_sz);

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

void *vec_make_room(void *items, size_t *capacity, size_t count, size_t item_sz);

#define vec_push(vec, ...)                                                                         \
	((vec)->items = vec_make_room((vec)->items, &(vec)->capacity, (vec)->count,                \
				      sizeof(__typeof__(*(vec)->items))),                          \
	 (vec)->items[(vec)->count++] = (__VA_ARGS__))

#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count                                                                              \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)   \
		 : (void)0)

/* For qsort: negative, zero or positive, without narrowing a difference. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))
