/* The flight recorder: reads the history that BPF writes, and makes timelines from it. */
#pragma once

#include "stacks/stack_store.h"
#include "timeline/stretches.h"

struct timeline;

typedef VEC(struct history_entry) entry_list;

/* Times are on monotonic_ns(). */
struct recall_request {
	uint64_t from_ns;
	uint64_t to_ns;
	const struct followed_process *only;   /* NULL for every process */
	const struct followed_thread *culprit; /* to whom the spotlight's details apply, or NULL */
	struct spotlight spotlight;
};

/* All of it is the caller's to free. */
struct recalled {
	struct profile *profile;
	struct catalog_export *export; /* into that */
	uint64_t start_ns;
	stretch_list gil_waits; /* the culprit's, in the spotlight */
};

/* With `fills_windows`, the history is drained into each window's timeline, and none is kept. */
struct timeline *timeline_new(struct process_table *table, struct stack_store *store,
			      uint64_t history_ns, bool fills_windows);
void timeline_free(struct timeline *timeline);

/* If it fills windows: copies the new entries out of the ring. */
void history_drain(struct timeline *timeline);
/*
 * The entries that end after from_ns, with those still open, by thread and then by start. An open
 * one has no serial number. `only` is NULL for every process. The caller frees the list.
 */
entry_list history_read(struct timeline *timeline, uint64_t from_ns,
			const struct followed_process *only);
/* Marks the stacks that it still has, for an eviction. */
void history_mark_stacks(const struct timeline *timeline);
/* Returns the time up to which ended threads can be forgotten. */
uint64_t history_end_window(struct timeline *timeline);

/* Makes a profile that ends by now_ns. The process table must have been updated since then. */
struct recalled timeline_recall(struct timeline *timeline, const struct recall_request *request,
				uint64_t now_ns);
/* Gives the profile of the window that has just been cut its timeline. */
void timeline_fill_window(struct timeline *timeline, struct profile *profile);
/* For the caller to free. Their stacks go in the profile, and their times count from from_ns. */
segment_list timeline_draw(struct timeline *timeline, const struct followed_thread *thread,
			   const stretch_list *stretches, const struct recall_request *request,
			   struct profile *profile, struct catalog_export *export);
