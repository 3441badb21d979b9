/*
 * The labels, values and kinds of event that this release writes and knows. A name keeps its type
 * and its meaning for good. New data gets a new name, and needs no new format.
 */
#pragma once

#include "capture.pb-c.h"
#include "profile/profile.h"

enum row_label {
	ROW_BY_TASK,
	ROW_ACCOUNT,
	ROW_GC_GENERATION,
	ROW_TASK_STACK,
	ROW_TRIGGER,
	ROW_RULE,
	ROW_TASK,
	ROW_BEGAN_EARLIER,
	ROW_ONGOING,
	ROW_ESTIMATED,
	ROW_SIGNAL,
	ROW_OUT_OF_MEMORY,
	ROW_TID,
	ROW_THREAD_NAME,
	ROW_HOLDER_COUNT,
	ROW_HAS_HOLDER,
	ROW_HOLDER_TID,
	ROW_HOLDER_THREAD_NAME,
	ROW_HOLDER_STATE,
	ROW_HOLDER_STACK,
	ROW_ENDPOINT,
	ROW_PEER,
	ROW_WAKER_STACK,
	ROW_TRACE_ID,
	ROW_SHARES_THREAD,
	ROW_TYPE,
	ROW_LABEL_CNT,
};

/* A label set, in the model's own numbers, strings, nodes and enums. */
struct row_labels {
	uint32_t of[ROW_LABEL_CNT];
};

struct label_spec {
	const char *name;
	Pvp__LabelType type;
	/* For an enum of the model's, whose numbers may change: the string for each of them. */
	const char *const *words;
	uint32_t word_cnt;
	bool is_essential;
};

struct value_spec {
	const char *name;
	size_t offset; /* of a uint64_t in the model's struct */
	Pvp__ValueUnit unit;
	Pvp__Combining combining;
};

struct row_spec {
	const char *event_kind; /* NULL for samples */
	const struct value_spec *values;
	size_t value_cnt;
};

/* What all rows have. A row's values are in the model's struct. */
struct row {
	uint32_t thread;
	uint32_t node;
	enum thread_state state;
	struct row_labels labels;
	uint64_t start_ns; /* from the profile's start, modulo 2^64 */
	uint64_t duration_ns;
};

extern const struct label_spec label_specs[ROW_LABEL_CNT];
extern const struct row_spec sample_spec, segment_spec, incident_spec, suppressed_spec,
	slow_request_spec, bucket_spec, reading_spec, heap_type_spec, allocation_spec;

/* Returns SAMPLE_STATE_CNT for a number that is not known. */
enum thread_state state_from_file(uint32_t number);
Pvp__State state_to_file(enum thread_state state);

struct row row_of_sample(const struct sample *sample, bool is_by_task);
struct row row_of_segment(const struct segment *segment);
struct row row_of_bucket(const struct request_bucket *bucket);
struct row row_of_incident(const struct incident *incident, uint64_t profile_start_unix_ns);
/* Any thread of its process stands for that. */
struct row row_of_memory(const struct memory_event *event, uint32_t thread,
			 uint64_t profile_start_unix_ns);
/* These leave the values as they are. */
void row_to_sample(const struct row *row, struct sample *sample);
void row_to_segment(const struct row *row, struct segment *segment);
void row_to_bucket(const struct row *row, struct request_bucket *bucket);
void row_to_incident(const struct row *row, uint64_t profile_start_unix_ns,
		     struct incident *incident);
void row_to_memory(const struct row *row, const struct profile *profile,
		   struct memory_event *event);
