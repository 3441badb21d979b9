/* Keeps the windows of a sampled recording: in FILE.part, and joined in memory while that pays. */
#pragma once

#include "cli/part_file.h"

struct recorded_windows {
	struct part_file *part;
	bool is_for_stream;	     /* its part has no name, so is of no use after a kill */
	struct profile *joined;	     /* NULL once the part has the only copy */
	struct state_totals *totals; /* from then on */
	uint64_t
		break_even_bytes; /* the memory of the first window, and half of each later one's */
};

/* Takes the window. */
void recorded_windows_add(struct recorded_windows *windows, struct profile *window);
/*
 * Takes the last window. Returns the joined windows for the caller to save and free. If those were
 * too large, it returns NULL: the part is then the capture, and `totals` is for the caller to
 * finish.
 */
struct profile *recorded_windows_finish(struct recorded_windows *windows, struct profile *last);
