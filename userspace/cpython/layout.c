#include "cpython/layout.h"

#include "util/alloc.h"

#include <stdio.h>

static const struct py_release_layout layouts[] = {
#include "layouts.inc"
};

const struct py_release_layout *py_layout_find(unsigned minor, unsigned micro, bool free_threaded)
{
	const struct py_release_layout *best = NULL;

	for (const struct py_release_layout *at = layouts; at < layouts + ARRAY_LEN(layouts);
	     at++) {
		if (at->minor == minor && at->free_threaded == free_threaded &&
		    at->first_micro <= micro && (!best || at->first_micro > best->first_micro))
			best = at;
	}
	return best;
}

uint32_t py_layout_index(const struct py_release_layout *layout)
{
	return layout - layouts;
}

struct py_heap py_layout_heap(const struct py_release_layout *layout)
{
	return (struct py_heap){ NULL, layout->minor, layout->walker, layout->objects,
				 layout->tasks };
}

void py_layout_list_heaps(struct py_heap out[PY_LAYOUT_MAX_CNT])
{
	_Static_assert(ARRAY_LEN(layouts) <= PY_LAYOUT_MAX_CNT, "BPF has no room for this many");

	for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
		out[i] = py_layout_heap(&layouts[i]);
}

void py_layout_describe_range(bool free_threaded, char *out, size_t out_sz)
{
	const char *suffix = free_threaded ? "t" : "";
	__u64 first = UINT8_MAX, last = 0;

	for (const struct py_release_layout *at = layouts; at < layouts + ARRAY_LEN(layouts);
	     at++) {
		if (at->free_threaded == free_threaded) {
			first = min_u64(first, at->minor);
			last = max_u64(last, at->minor);
		}
	}
	snprintf(out, out_sz, "3.%llu%s to 3.%llu%s", first, suffix, last, suffix);
}
