/* What report and export share: the captures that they read, and the view of them. */
#pragma once

#include "analysis/view.h"
#include "cli/options.h"

option_reader read_clock;
option_reader read_state;

/* clang-format off */
#define VIEW_OPTIONS(view)                                                                         \
	{ 0, "clock", "wall|cpu", "all nine states (default), or only CPU and GC", read_clock, view },\
	{ 0, "state", "NAME", "only this state, such as gc or idle; may be repeated", read_state, view },\
	{ 0, "thread", "NAME|TID", "only this thread", read_text, &(view)->thread },               \
	{ 0, "pid", "PID", "only this process", read_number, &(view)->pid, 1, INT32_MAX }
/* clang-format on */

/* Reads and merges the captures. Returns OPTIONS_READ, or the exit status after an error. */
int input_load(const char *command, const struct operands *paths, const struct view *view,
	       struct profile **out);
