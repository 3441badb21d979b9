/* The layouts of the CPython releases that pitviper can read. They are generated: see layouts/. */
#pragma once

#include "walk/heap.h"

#include <stdint.h>

/* A member of _Py_DebugOffsets, and its value in an interpreter with this layout. */
struct py_layout_check {
	const char *member;
	uint32_t member_off;
	uint64_t value;
};

#define PY_LAYOUT_MAX_CHECKS 32

struct py_release_layout {
	uint8_t minor;
	uint8_t first_micro;
	bool free_threaded;
	struct py_layout walker;
	struct py_object_layout objects;
	struct py_task_layout tasks;
	struct py_layout_check checks[PY_LAYOUT_MAX_CHECKS]; /* ends at a NULL member */
};

/* Returns NULL if there is none. */
const struct py_release_layout *py_layout_find(unsigned minor, unsigned micro, bool free_threaded);
uint32_t py_layout_index(const struct py_release_layout *layout);
/* It has no memory to read yet. */
struct py_heap py_layout_heap(const struct py_release_layout *layout);
/* Fills in one for each layout, at its index. */
void py_layout_list_heaps(struct py_heap out[PY_LAYOUT_MAX_CNT]);
/* Such as "3.8 to 3.15". */
void py_layout_describe_range(bool free_threaded, char *out, size_t out_sz);
