/* Unwinds a record's piece of C stack, and finds each frame's place among the Python frames. */
#pragma once

#include "stacks/code_map.h"

struct unwound_frame {
	struct native_file *file; /* NULL marks a gap */
	uint64_t addr;		  /* in the file, and inside the instruction */
	uint32_t depth;		  /* how many Python frames are between it and the leaf */
};

struct unwinding {
	VEC(struct unwound_frame) frames; /* leaf first, without the interpreter's plumbing */
	bool has_gap;
	bool met_unknown_code; /* so the map may be out of date */
};

/* The caller frees the frames. */
struct unwinding unwinder_run(struct native_files *files, const struct code_map *map,
			      const struct native_record *record, const struct py_layout *layout);
