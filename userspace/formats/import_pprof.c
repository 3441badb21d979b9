#include "formats/import_pprof.h"

#include "formats/import_limits.h"
#include "pprof.pb-c.h"
#include "util/text.h"

#include <string.h>

#define DAMAGED "is a damaged pprof file: %s. Copy it again."
/* What malloc adds to a block. */
#define BLOCK_OVERHEAD_BYTES 32
/* Inlined functions let a few bytes stand for many frames, which take time even where they repeat.
 */
#define FRAME_COST_BYTES 8

/* Locations and functions are known by ids that a writer is free to choose. */
struct numbered {
	uint64_t key;
	const void *message;
	size_t first_frame; /* of a location, in `frames` */
};

struct reader {
	struct import_sums *sums;
	const Pprof__Profile *message;
	struct table functions;
	struct table locations;
	VEC(struct imported_frame) frames;
	size_t column;
	uint64_t ns_per_value; /* 1 for a count */
	uint64_t used_bytes;
	uint64_t limit_bytes;
};

static void *allocate_within_limit(void *context, size_t size)
{
	struct reader *reader = context;

	reader->used_bytes += size + BLOCK_OVERHEAD_BYTES;
	return reader->used_bytes <= reader->limit_bytes ? malloc(size) : NULL;
}

static void release(void *context, void *block)
{
	free(block);
}

static const char *string_at(const struct reader *reader, uint32_t index)
{
	return index < reader->message->n_strings ? reader->message->strings[index] : "";
}

/* 0 for a unit that is no time. */
static uint64_t ns_per_unit(const char *unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	uint64_t unit_ns = 1;

	for (size_t i = 0; i < ARRAY_LEN(units); i++, unit_ns *= 1000) {
		if (!strcmp(unit, units[i]))
			return unit_ns;
	}
	return 0;
}

static bool is_pitvipers(const struct reader *reader)
{
	return reader->message->n_mappings &&
	       !strcmp(string_at(reader, reader->message->mappings[0]->file), "[python]");
}

/* The best is wall time, then CPU time, any other time, and a count of samples. */
static bool choose_column(struct reader *reader, struct failure *failure)
{
	static const enum profile_clocks clocks[] = { CLOCKS_UNSTATED, CLOCKS_UNSTATED,
						      CLOCKS_UNSTATED, CLOCKS_CPU_ONLY,
						      CLOCKS_WALL_ONLY };
	const Pprof__Profile *message = reader->message;
	int best_rank = 0;

	for (size_t i = 0; i < message->n_sample_types; i++) {
		const char *type = string_at(reader, message->sample_types[i]->type);
		uint64_t unit_ns = ns_per_unit(string_at(reader, message->sample_types[i]->unit));
		int rank = !unit_ns ? !strcmp(type, "samples")
			   : text_starts_with(type, "wall") || !strcmp(type, "task") ? 4
			   : text_starts_with(type, "cpu")			     ? 3
										     : 2;

		if (rank <= best_rank)
			continue;
		best_rank = rank;
		reader->column = i;
		reader->ns_per_value = unit_ns ?: 1;
	}
	reader->sums->is_in_ns = best_rank > 1;
	/* pitviper marks each wait, so its wall time tells the CPU time too. */
	reader->sums->clocks =
		reader->column && is_pitvipers(reader) ? CLOCKS_BOTH : clocks[best_rank];
	return best_rank ||
	       fail(failure, "is a pprof file with neither times nor counts of samples, as one of "
			     "memory is. Give a CPU or wall-time profile.");
}

static bool read_location(struct reader *reader, const Pprof__Location *location)
{
	struct profile *profile = reader->sums->stacks.profile;
	struct numbered *entry = table_upsert(&reader->locations, &location->id);

	*entry = (struct numbered){ location->id, location, reader->frames.count };
	if (!location->n_lines)
		vec_push(&reader->frames,
			 import_frame_of_parts(profile, FRAME_NAME_UNKNOWN, "", 0));
	for (size_t i = location->n_lines; i--;) {
		const struct numbered *found =
			table_find(&reader->functions, &location->lines[i]->function_id);
		const Pprof__Function *function = found ? found->message : NULL;

		if (!function)
			return false;
		vec_push(&reader->frames,
			 import_frame_of_parts(profile, string_at(reader, function->name),
					       string_at(reader, function->file),
					       (int32_t)location->lines[i]->line));
		reader->used_bytes += strlen(string_at(reader, function->name)) +
				      strlen(string_at(reader, function->file));
		if (reader->used_bytes > reader->limit_bytes)
			break;
	}
	return true;
}

static uint32_t read_thread(struct reader *reader, const Pprof__Sample *sample)
{
	const char *name = "";
	uint64_t pid = 0, tid = 0;

	for (size_t i = 0; i < sample->n_labels; i++) {
		const Pprof__Label *label = sample->labels[i];
		const char *key = string_at(reader, label->key);

		if (!strcmp(key, "thread") || !strcmp(key, "thread name") ||
		    !strcmp(key, "thread_name"))
			name = string_at(reader, label->text);
		else if (!strcmp(key, "tid") || !strcmp(key, "thread native id"))
			tid = label->number;
		else if (!strcmp(key, "pid"))
			pid = label->number;
	}
	reader->used_bytes += strlen(name);
	return import_named_thread(reader->sums->stacks.profile, pid, tid, name);
}

static bool check_memory(const struct reader *reader, struct failure *failure)
{
	return import_limits_check_memory(&reader->sums->stacks, reader->used_bytes,
					  reader->limit_bytes, failure);
}

static bool read_sample(struct reader *reader, const Pprof__Sample *sample, struct failure *failure)
{
	struct imported_stacks *stacks = &reader->sums->stacks;
	struct imported_stack stack = { .thread = read_thread(reader, sample) };

	if (reader->column >= sample->n_values)
		return fail(failure, DAMAGED, "a sample lacks a value");
	for (size_t i = sample->n_location_ids; i--;) {
		const struct numbered *entry =
			table_find(&reader->locations, &sample->location_ids[i]);

		if (!entry || !reader->frames.items)
			return fail(failure, DAMAGED, "a sample's location is missing");

		size_t frame_cnt = ((const Pprof__Location *)entry->message)->n_lines ?: 1;

		for (size_t at = 0; at < frame_cnt; at++)
			imported_stack_extend(stacks->profile, &stack,
					      reader->frames.items[entry->first_frame + at]);
		reader->used_bytes += FRAME_COST_BYTES * frame_cnt;
		if (!check_memory(reader, failure))
			return false;
	}

	uint64_t value = sample->values[reader->column];

	if (value > INT64_MAX)
		return fail(failure, "has negative values, so it is the difference of two "
				     "profiles. Give those to 'pitviper diff'.");
	return check_memory(reader, failure) &&
	       ((value <= PROFILE_MAX_SUM / reader->ns_per_value &&
		 import_sums_add(reader->sums, imported_stacks_intern(stacks, stack),
				 value * reader->ns_per_value)) ||
		fail(failure, DAMAGED, "its values are impossibly large"));
}

static bool read_message(struct reader *reader, struct failure *failure)
{
	const Pprof__Profile *message = reader->message;

	if (!choose_column(reader, failure))
		return false;
	reader->sums->source = is_pitvipers(reader) ? "pitviper's pprof file" : "a pprof file";
	reader->sums->duration_us = message->duration_ns / NS_PER_US;
	for (size_t i = 0; i < message->n_functions; i++)
		((struct numbered *)table_upsert(&reader->functions, &message->functions[i]->id))
			->message = message->functions[i];
	for (size_t i = 0; i < message->n_locations; i++) {
		if (!read_location(reader, message->locations[i]))
			return fail(failure, DAMAGED, "a location's function is missing");
		if (!check_memory(reader, failure))
			return false;
	}
	for (size_t i = 0; i < message->n_samples; i++) {
		if (!read_sample(reader, message->samples[i], failure))
			return false;
	}
	return true;
}

bool import_pprof(struct import_sums *sums, const char *bytes, size_t size, uint64_t memory_bytes,
		  struct failure *failure)
{
	struct reader reader = { sums, NULL, TABLE_OF(struct numbered), TABLE_OF(struct numbered),
				 .limit_bytes = memory_bytes };
	ProtobufCAllocator allocator = { allocate_within_limit, release, &reader };
	Pprof__Profile *message = pprof__profile__unpack(&allocator, size, (const uint8_t *)bytes);

	if (!message)
		return check_memory(&reader, failure) &&
		       fail(failure, "starts like a pprof file, but can't be decoded as one. If it "
				     "was cut short, copy it again.");
	reader.message = message;

	bool is_read = read_message(&reader, failure);

	pprof__profile__free_unpacked(message, &allocator);
	table_clear(&reader.functions);
	table_clear(&reader.locations);
	free(reader.frames.items);
	return is_read;
}
