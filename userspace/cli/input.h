/* What report, export and diff share: the captures that they read, and the view of them. */
#pragma once

#include "analysis/labels.h"
#include "analysis/view.h"
#include "portable.h"
#include "cli/input_files.h"
#include "cli/options.h"

/* What the VIEW options ask for. */
struct input_request {
	struct view view;
	bool has_clock;
	bool shows_tasks;
	bool shows_memory;
	enum memory_measure memory_measure;
	bool keeps_raw;	     /* for a new capture */
	bool keeps_raw_rows; /* beside the scaled samples, for the viewer */
	struct input_choice choice;
	label_conditions conditions;
	const char *grouping; /* a label that some process must have, or NULL */
	const char *packages; /* of --app, or NULL */
	const char *root;
	VEC(const char *) excludes;
	const char *label; /* names the input in an error, where there are several; or NULL */
};

option_reader read_exclude;
option_reader read_clock;
option_reader read_memory_measure;
option_reader read_state;
option_reader read_moment;
option_reader read_condition;

/* clang-format off */
#define VIEW_OPTIONS(input)                                                                        \
	{ 0, "clock", "CLOCK", "wall, busy, cpu or task: all states (default); all but idle\n"      \
	  "and parked; only CPU and GC; or the time of asyncio's tasks", read_clock, input },          \
	{ 0, "tasks", NULL, "asyncio's tasks under those that await or start them",                \
	  read_flag, &(input)->shows_tasks },                                                      \
	{ 0, "memory", "live|peak|allocated", "bytes in place of time; after record --memory",     \
	  read_memory_measure, input },                                                            \
	{ 0, "state", "NAME", "only this state; may be repeated: cpu, gc, idle, parked,\n"         \
	  "gil_wait, lock_wait, io_wait, sleep, runqueue, other or awaiting",                      \
	  read_state, &(input)->view },                                                            \
	{ 0, "thread", "NAME|TID", "only this thread", read_text, &(input)->view.thread },         \
	{ 0, "pid", "PID", "only this process", read_number, &(input)->view.pid, 1, INT32_MAX },   \
	{ 0, "where", "K=V", "only this endpoint, or processes with this label; with K=\n" \
	  "only the rest. It may be repeated",  \
	  read_condition, &(input)->conditions },                                                  \
	{ 0, "from", "WHEN", "30s from the start, -10m from the end, or [DATE] 14:05 UTC",         \
	  read_moment, &(input)->choice.from },                                                    \
	{ 0, "to", "WHEN", "likewise, where the range ends", read_moment, &(input)->choice.to },   \
	{ 0, "root", "TEXT", "only stacks with TEXT in a frame, from that frame on",               \
	  read_text, &(input)->root },                                                             \
	{ 0, "exclude", "REGEX", "drop stacks with a matching frame; may be repeated",             \
	  read_exclude, input },                                                                   \
	{ 0, "rate", "HZ", "samples per second, to turn an import's counts into times",            \
	  read_number, &(input)->choice.rate_hz, 1, NS_PER_S }

#define APP_OPTION(input)                                                                          \
	{ 0, "app", "NAME,...", "the top-level packages and modules that are your own code",       \
	  read_text, &(input)->packages }

#define TOP_OPTION(row_limit)                                                                      \
	{ 0, "top", "N", "rows in each table; 0 for all (default 15, with --json all)",            \
	  read_number, row_limit, 0, INT32_MAX }
/* clang-format on */

#define ROWS_NOT_GIVEN UINT32_MAX
#define TEXT_DEFAULT_ROWS 15

static inline uint32_t choose_row_limit(uint32_t given, bool as_json)
{
	return given != ROWS_NOT_GIVEN ? given : as_json ? 0 : TEXT_DEFAULT_ROWS;
}

/* Reads, merges and filters the files, and settles the clock. Returns OPTIONS_READ, or the exit
 * status after an error. */
int input_load(const char *command, const struct operands *paths, struct input_request *request,
	       struct profile **out);
void input_request_free(struct input_request *request);
/* For an output that can only add up: on the task clock, tasks are nested only with --tasks. */
void input_prepare_for_adding(const struct input_request *request, struct profile *profile);
