#include "formats/import_speedscope.h"

#include "formats/import_limits.h"
#include "formats/json.h"
#include "util/text.h"
#include "util/text_file.h"

#include <math.h>
#include <string.h>

#define DAMAGED "is a damaged speedscope file: %s. Copy it again."
/* What json-c takes for a value, and for an object or an array besides. */
#define VALUE_BYTES 100
#define OBJECT_BYTES 900
#define ARRAY_BYTES 400

struct reader {
	struct import_sums *sums;
	VEC(struct imported_frame) frames;
	enum dialect dialect;
	uint64_t used_bytes;
	uint64_t limit_bytes;
	/* Of the profile that is being read. */
	double ns_per_value; /* 1 for a count */
	double rest;	     /* of the weights so far, after rounding */
};

/* NULL unless it is there, and of that type. */
static json_object *member(json_object *object, const char *key, enum json_type type)
{
	json_object *found = json_object_object_get(object, key);

	return json_object_is_type(found, type) ? found : NULL;
}

static const char *text_member(json_object *object, const char *key)
{
	return json_object_get_string(member(object, key, json_type_string)) ?: "";
}

static size_t length_of(const json_object *list)
{
	return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static double number_of(const json_object *value)
{
	return json_object_is_type(value, json_type_int) ||
			       json_object_is_type(value, json_type_double)
		       ? json_object_get_double(value)
		       : NAN;
}

static bool extend(struct reader *reader, struct imported_stack *stack, const json_object *index,
		   struct failure *failure)
{
	double at = number_of(index);

	if (!(at >= 0 && at < (double)reader->frames.count))
		return fail(failure, DAMAGED, "a stack's frame is missing");
	imported_stack_extend(reader->sums->stacks.profile, stack,
			      reader->frames.items[(size_t)at]);
	return true;
}

static bool add_weight(struct reader *reader, struct imported_stack stack, double weight,
		       struct failure *failure)
{
	double value = weight * reader->ns_per_value + reader->rest;

	if (!(weight >= 0 && value < (double)PROFILE_MAX_SUM))
		return fail(failure, DAMAGED, "a weight or a time is missing, or impossible");

	uint64_t rounded = llround(fmax(value, 0));

	reader->rest = value - (double)rounded;
	return (!rounded ||
		import_sums_add(reader->sums, imported_stacks_intern(&reader->sums->stacks, stack),
				rounded) ||
		fail(failure, DAMAGED, "its weights are impossibly large")) &&
	       import_limits_check_memory(&reader->sums->stacks, reader->used_bytes,
					  reader->limit_bytes, failure);
}

static bool read_samples(struct reader *reader, json_object *profile, struct imported_stack root,
			 struct failure *failure)
{
	json_object *samples = member(profile, "samples", json_type_array);
	json_object *weights = member(profile, "weights", json_type_array);

	if (!samples || length_of(samples) != length_of(weights))
		return fail(failure, DAMAGED, "a profile lacks its samples, or a weight for each");
	for (size_t i = 0; i < length_of(samples); i++) {
		json_object *frames = json_object_array_get_idx(samples, i);
		struct imported_stack stack = root;

		for (size_t at = 0; at < length_of(frames); at++) {
			if (!extend(reader, &stack, json_object_array_get_idx(frames, at), failure))
				return false;
		}
		if (!add_weight(reader, stack, number_of(json_object_array_get_idx(weights, i)),
				failure))
			return false;
	}
	return true;
}

static bool read_events(struct reader *reader, json_object *events, struct imported_stack root,
			struct failure *failure)
{
	struct imported_stack *open = alloc_zeroed(length_of(events) + 1, sizeof(*open));
	size_t depth = 0;
	double last_at = 0;
	bool is_read = true;

	open[0] = root;
	for (size_t i = 0; is_read && i < length_of(events); i++) {
		json_object *event = json_object_array_get_idx(events, i);
		double at = number_of(json_object_object_get(event, "at"));

		is_read = !depth || add_weight(reader, open[depth], at - last_at, failure);
		last_at = at;
		if (is_read && !strcmp(text_member(event, "type"), "O")) {
			open[depth + 1] = open[depth];
			is_read = extend(reader, &open[++depth],
					 json_object_object_get(event, "frame"), failure);
		} else if (is_read) {
			is_read = depth-- ||
				  fail(failure, DAMAGED, "it closes a frame that is not open");
		}
	}
	free(open);
	return is_read;
}

static bool read_unit(struct reader *reader, const char *unit, bool is_first,
		      struct failure *failure)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	bool is_time = false;

	reader->ns_per_value = 1;
	for (size_t i = 0; i < ARRAY_LEN(units); i++) {
		if (!strcmp(unit, units[i]))
			reader->ns_per_value = pow(1000, (double)i);
		is_time |= !strcmp(unit, units[i]);
	}
	if ((!is_time && strcmp(unit, "none") != 0) ||
	    (!is_first && is_time != reader->sums->is_in_ns))
		return fail(failure, "is a speedscope file whose profiles are not all of times, or "
				     "all of samples. Give one that is.");
	reader->sums->is_in_ns = is_time;
	return true;
}

static bool read_document(struct reader *reader, json_object *document, struct failure *failure)
{
	struct profile *profile = reader->sums->stacks.profile;
	json_object *frames =
		member(member(document, "shared", json_type_object), "frames", json_type_array);
	json_object *profiles = member(document, "profiles", json_type_array);

	if (!frames || !profiles)
		return fail(failure, "is JSON, but not in speedscope's format. Give a capture, "
				     "collapsed stacks, or a pprof or speedscope file.");
	reader->sums->source = "a speedscope file";
	/* That lets pitviper's own marks of waits tell the CPU time. */
	reader->dialect = text_starts_with(text_member(document, "exporter"), "pitviper")
				  ? DIALECT_SAMPLER
				  : DIALECT_PLAIN;
	for (size_t i = 0; i < length_of(frames); i++) {
		json_object *frame = json_object_array_get_idx(frames, i);

		vec_push(&reader->frames,
			 import_frame_of_parts(
				 profile, text_member(frame, "name"), text_member(frame, "file"),
				 json_object_get_int(member(frame, "line", json_type_int))));
	}
	for (size_t i = 0; i < length_of(profiles); i++) {
		json_object *one = json_object_array_get_idx(profiles, i);
		json_object *events = member(one, "events", json_type_array);
		struct imported_stack root = { .thread = import_named_thread(
						       profile, 0, 0, text_member(one, "name")),
					       .dialect = reader->dialect };

		if (!read_unit(reader, text_member(one, "unit"), !i, failure) ||
		    !(events ? read_events(reader, events, root, failure)
			     : read_samples(reader, one, root, failure)))
			return false;
	}
	return true;
}

bool import_speedscope(struct import_sums *sums, const char *bytes, size_t size,
		       uint64_t memory_bytes, struct failure *failure)
{
	struct reader reader = { sums, .limit_bytes = memory_bytes };
	enum json_tokener_error error;

	for (size_t i = 0; i < size; i++)
		reader.used_bytes += bytes[i] == ','   ? VALUE_BYTES
				     : bytes[i] == '{' ? OBJECT_BYTES
				     : bytes[i] == '[' ? ARRAY_BYTES
						       : 1;
	if (!import_limits_check_memory(&sums->stacks, reader.used_bytes, memory_bytes, failure))
		return false;

	json_object *document =
		json_tokener_parse_verbose(bytes + text_file_bom_size(bytes, size), &error);
	bool is_read = document ? read_document(&reader, document, failure)
				: fail(failure,
				       "starts like JSON, but is not: %s. If it was cut short, "
				       "copy it again.",
				       json_tokener_error_desc(error));

	json_object_put(document);
	free(reader.frames.items);
	return is_read;
}
