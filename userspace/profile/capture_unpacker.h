/* The state of reading one message, and the checks that all its parts go through. */
#pragma once

#include "capture.pb-c.h"
#include "profile/capture_message.h"
#include "util/text.h"

#define UNKNOWN_VALUE "it has a value that its format version doesn't know"
#define MISSING_PART "it refers to something that it doesn't contain"

/* The model's index for each of the file's. */
struct index_map {
	VEC(uint32_t) indexes;
};

struct unpacker {
	const Pvp__Capture *message;
	struct profile *profile;
	const char *fault;
	struct capture_sums *sums;
	/*
	 * The model's index for each of the file's strings, or 0 until it is used. An old capture
	 * has whole command lines, some of which nothing refers to, and a new one must not inherit
	 * them.
	 */
	uint32_t *strings;
	uint32_t *commands;	   /* likewise, as masked command lines */
	struct index_map mappings; /* plus one, on both sides */
	struct index_map frames;
	struct index_map nodes;
	struct index_map processes;
	struct index_map threads;
};

static inline bool require(struct unpacker *unpacker, bool holds, const char *fault)
{
	if (!holds && !unpacker->fault)
		unpacker->fault = fault;
	return !unpacker->fault;
}

static inline uint32_t resolve(struct unpacker *unpacker, const struct index_map *map,
			       uint32_t index)
{
	if (index < map->indexes.count)
		return map->indexes.items[index];
	require(unpacker, false, MISSING_PART);
	return 0;
}

static inline uint32_t intern_once(struct unpacker *unpacker, uint32_t *known, uint32_t index,
				   char *(*convert)(const void *bytes, size_t size))
{
	if (!require(unpacker, index < unpacker->message->n_strings, MISSING_PART))
		return 0;

	const ProtobufCBinaryData *bytes = &unpacker->message->strings[index];

	if (!known[index] && bytes->len) {
		char *text = convert(bytes->data, bytes->len);

		known[index] = profile_intern(unpacker->profile, text);
		free(text);
	}
	return known[index];
}

static inline uint32_t string(struct unpacker *unpacker, uint32_t index)
{
	return intern_once(unpacker, unpacker->strings, index, text_from_bytes);
}

static inline uint64_t amount(struct unpacker *unpacker, uint64_t value)
{
	if (!require(unpacker, value <= PROFILE_MAX_SUM - unpacker->sums->figure_sum,
		     "its figures are impossibly large"))
		return 0;
	unpacker->sums->figure_sum += value;
	return value;
}

static inline uint32_t choice(struct unpacker *unpacker, uint32_t value, uint32_t choice_cnt)
{
	return require(unpacker, value < choice_cnt, UNKNOWN_VALUE) ? value : 0;
}

static inline bool require_columns(struct unpacker *unpacker, bool equal)
{
	return require(unpacker, equal, "the columns of a list differ in length");
}

static inline bool fits(size_t optional_cnt, size_t count)
{
	return !optional_cnt || optional_cnt == count;
}

/* These check what a row holds, whatever its format, and add it to the profile. */
void unpacker_add_sample(struct unpacker *unpacker, struct sample *sample, bool is_by_task);
void unpacker_add_segment(struct unpacker *unpacker, const struct segment *segment);
void unpacker_add_slow_request(struct unpacker *unpacker, const struct incident *request);
void unpacker_add_suppressed_firing(struct unpacker *unpacker, const struct incident *firing);
void unpacker_add_incident(struct unpacker *unpacker, const struct incident *incident);
