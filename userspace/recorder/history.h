/* Reads the flight recorder's ring, which BPF goes on writing. */
#pragma once

#include "recorder/internal.h"

typedef VEC(struct history_entry) entry_list;

struct history_start {
	uint64_t at_ns;
	bool is_for_lack_of_room;
};

void history_choose_options(const struct flight_options *flight, struct probe_options *out);
/* From when on it is whole. With no history that is never. */
struct history_start history_start(const struct recorder *recorder, uint64_t now_ns);
/* Shortens it if it has too many. Returns the time up to which ended threads can go. */
uint64_t history_limit_ended_threads(struct recorder *recorder);
/* For a timeline: copies the new entries, and drops those of the window that has closed. */
void history_drain(struct recorder *recorder);
void history_end_window(struct recorder *recorder);
/*
 * The entries that end after from_ns, with those still open, by thread and then by start. `only`
 * is NULL for every process. The caller frees the list.
 */
entry_list history_read(struct recorder *recorder, uint64_t from_ns,
			const struct followed_process *only);
void history_visit_stacks(const struct recorder *recorder,
			  void (*visit)(void *context, uint64_t stack_id), void *context);
