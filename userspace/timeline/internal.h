/* Shared by the files of this folder only. */
#pragma once

#include "timeline/timeline.h"

struct history_start {
	uint64_t at_ns;
	bool is_for_lack_of_room;
};

struct timeline {
	struct recording_env *env;
	struct process_table *table;
	struct stack_store *store;
	uint64_t history_ns;
	bool fills_windows;
	entry_list drained_history; /* of the open window */
	uint64_t history_floor_ns;  /* threads that ended before it have had to be forgotten */
};

/* From when on it is whole. With no history that is never. */
struct history_start history_start(const struct timeline *timeline, uint64_t now_ns);
