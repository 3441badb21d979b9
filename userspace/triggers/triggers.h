/* Fires the triggers, and holds each firing until its incident's profile is due. */
#pragma once

#include "triggers/rules.h"

struct episode_record;
struct followed_process;
struct process_tracker;
struct requests;
struct resident_watch;
struct stack_store;
struct timeline;
struct triggers;

#define FLIGHT_DEFAULT_OPTIONS                                                                     \
	{                                                                                          \
		.history_ns = 60 * NS_PER_S, .history_bytes = 12 << 20,                            \
		.before_ns = 30 * NS_PER_S, .after_ns = 2 * NS_PER_S, .cooldown_ns = 60 * NS_PER_S \
	}
/* A loop may never come back, so an incident waits no longer than this for its end. */
#define FLIGHT_END_PATIENCE_NS (5 * NS_PER_S)
#define FLIGHT_MIN_BYTES (64ULL << 10)
#define FLIGHT_MAX_BYTES (1ULL << 30)

/* The flight recorder, which is off while history_bytes is 0. Only when sampling. */
struct flight_options {
	uint64_t history_ns;
	uint64_t history_bytes; /* when they are full, the history is shorter, and a note says so */
	/* Each window gets a timeline. Not with triggers. */
	bool makes_timeline;
	struct trigger_list triggers;
	/* What an incident's profile has on either side of it. */
	uint64_t before_ns;
	uint64_t after_ns;
	uint64_t cooldown_ns; /* between two incidents of one rule in one service */
};

struct trigger_counts {
	uint64_t fired_cnt;
	uint64_t suppressed_cnt; /* beside those: by the cool-down, or as too many were open */
};

/* NULL if the options, which must outlast it, have no trigger. The next five take that too. */
struct triggers *triggers_new(const struct flight_options *options, struct process_tracker *tracker,
			      struct stack_store *store, struct timeline *timeline,
			      struct requests *requests);
void triggers_free(struct triggers *triggers);
uint64_t triggers_due_ns(const struct triggers *triggers);
void triggers_watch(struct triggers *triggers, void (*on_firing)(const char *text));
struct trigger_counts triggers_count(const struct triggers *triggers, size_t index);
/* Hands a window's profile the suppressed firings that have ended since the last. */
void triggers_export_suppressed(struct triggers *triggers, struct profile *profile);
/* Marks the stacks of the held firings, for an eviction. */
void triggers_mark_stacks(const struct triggers *triggers);
/* Drops its data about what the process table has forgotten. */
void triggers_prune(struct triggers *triggers);

void triggers_take_episode(struct triggers *triggers, const struct episode_record *record);
/* After each round of readings. A firing takes a census, which may last seconds. */
void triggers_check_memory(struct triggers *triggers, const struct resident_watch *resident);
/* While the process still has its slot. */
void triggers_note_exit(struct triggers *triggers, struct followed_process *process);

/*
 * The first does what is due, and the second judges every episode at once. Both return false if
 * the recorder must look around first, and then call again with the same time.
 */
bool triggers_check(struct triggers *triggers, uint64_t now_ns);
bool triggers_settle(struct triggers *triggers, uint64_t now_ns);

bool triggers_have_incident(const struct triggers *triggers);
/* Chooses a firing that is due, or with `is_last` any. Returns false if there is none. */
bool triggers_choose_incident(struct triggers *triggers, bool is_last);
/* Of that firing, up to now_ns. The process table must have been updated since then. */
struct profile *triggers_build_incident(struct triggers *triggers, uint64_t now_ns);
