/* trace --tasks: what the hooks have told of asyncio's tasks, on its way to a profile. */
#pragma once

#include "hook/task_area.h"
#include "stacks/catalog.h"
#include "util/alloc.h"

/* A place of any process. */
struct known_place {
	struct known_place_key {
		uint64_t name_id;
		uint32_t parent;
		uint32_t kind;
		uint64_t call; /* in the catalog: its function alone */
	} key;
};

/* What is called from `call` belongs under `place`. */
struct task_graft {
	struct task_graft_key {
		uint32_t call;
		uint32_t place;
	} key;
};

struct task_amount {
	uint64_t task_cnt;
	uint64_t awaiting;
	uint64_t spawned;
	uint64_t longest_step;
};

struct task_entry {
	struct task_entry_key {
		uint64_t thread_id;
		uint64_t place;
	} key;
	struct task_amount amount_ns;
};

/* The first place and the first graft stand for none. */
struct call_tasks {
	struct table places;
	struct table grafts;
	uint32_t *graft_of_node; /* for each of BPF's */
	struct table entries;	 /* of the open window */
	uint64_t entered_sum;	 /* of all their amounts, ever */
	uint64_t refused_cnt;	 /* in the open window */
	bool has_older_tasks;
	bool has_dropped_names;
};

struct hook_link;
struct tracer;

/* task_tallies.c */
struct call_tasks *call_tasks_new(uint32_t max_nodes);
void call_tasks_free(struct call_tasks *tasks);
/* For a call that has TASK_PLACE_BIT, made from `call`. The link may be NULL. */
uint32_t task_tallies_graft(struct tracer *tracer, struct hook_link *link, uint32_t call,
			    uint64_t place_id);

struct tally_reading {
	struct hook_link *link;
	uint64_t thread_id;
	uint32_t first_tally;
	uint64_t end_ns;
	struct table *counted; /* what the entries have had of this thread */
};

struct table task_tallies_new_counted(void);
/* Enters what has been added since the last reading, with what is open counted up to its end. */
void task_tallies_read(struct tracer *tracer, const struct tally_reading *reading);
void task_tallies_read_caveats(struct tracer *tracer, struct hook_link *link);

/* task_export.c */
struct task_export;

/* The samples that the profile has so far are in no task. */
struct task_export *task_export_new(struct tracer *tracer, struct profile *profile,
				    struct catalog_export *catalog);
/* Where a node that was reached through a graft is among the task_samples. */
uint32_t task_export_node(struct task_export *export, uint32_t graft, uint32_t node);
/* Adds the window's entries and caveats, forgets them, and frees the export. */
void task_export_finish(struct task_export *export);
