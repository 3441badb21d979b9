/*
 * A later release may write labels, values, states and kinds of event that this one doesn't know.
 * They are left out in such a way that the known figures stay right, and a note says so.
 */
#include "profile/capture_unpack_rows.h"

#include "profile/capture_schema.h"
#include "profile/requests.h"

#include <string.h>

#define WRONG_TYPE "a label or a value has the wrong type"

struct label_set {
	struct row_labels labels;
	bool is_left_out; /* it has an essential label that is not known */
};

struct row_reader {
	struct unpacker *unpacker;
	VEC(struct label_set) label_sets;
	bool has_unknown_data;
};

/* A column of values, and where they go in the model's struct. */
struct known_column {
	const uint64_t *values;
	size_t offset;
};

struct cursor {
	const Pvp__Rows *rows;
	VEC(struct known_column) columns;
	uint64_t start_ns;
};

static bool is_named(ProtobufCBinaryData bytes, const char *name)
{
	return bytes.len == strlen(name) && (!bytes.len || !memcmp(bytes.data, name, bytes.len));
}

/* Returns ROW_LABEL_CNT if it is not known. */
static enum row_label find_label(struct unpacker *unpacker, const Pvp__LabelKey *key)
{
	int label = 0;

	while (label < ROW_LABEL_CNT && !is_named(key->name, label_specs[label].name))
		label++;
	require(unpacker, label == ROW_LABEL_CNT || key->type == label_specs[label].type,
		WRONG_TYPE);
	return label;
}

/* Returns false for a word that is not known. */
static bool convert_label(struct unpacker *unpacker, const struct label_spec *spec, uint64_t value,
			  uint32_t *out)
{
	if (!require(unpacker, value <= UINT32_MAX, UNKNOWN_VALUE))
		return false;
	if (!spec->words) {
		*out = spec->type == PVP__LABEL_TYPE__LABEL_STRING ? string(unpacker, value)
		       : spec->type == PVP__LABEL_TYPE__LABEL_STACK
			       ? resolve(unpacker, &unpacker->nodes, value)
			       : value;
		return true;
	}
	if (!require(unpacker, value < unpacker->message->n_strings, MISSING_PART))
		return false;
	for (uint32_t word = 0; word < spec->word_cnt; word++) {
		if (is_named(unpacker->message->strings[value], spec->words[word])) {
			*out = word;
			return true;
		}
	}
	return false;
}

static enum thread_state convert_state(struct row_reader *reader, uint32_t state)
{
	reader->has_unknown_data |= state >= SAMPLE_STATE_CNT;
	return state < SAMPLE_STATE_CNT ? state_from_file(state) : STATE_OTHER;
}

static void unpack_label_sets(struct row_reader *reader, const Pvp__LabelSets *sets)
{
	struct unpacker *unpacker = reader->unpacker;
	enum row_label *labels = alloc_zeroed(sets->n_keys, sizeof(*labels));
	size_t at = 0;

	for (size_t i = 0; i < sets->n_keys; i++)
		labels[i] = find_label(unpacker, sets->keys[i]);
	require_columns(unpacker, sets->n_value == sets->n_key);
	for (size_t i = 0;
	     i < sets->n_size && require_columns(unpacker, sets->size[i] <= sets->n_key - at);
	     i++) {
		struct label_set set = { 0 };

		for (size_t end = at + sets->size[i];
		     at < end && require(unpacker, sets->key[at] < sets->n_keys, MISSING_PART);
		     at++) {
			enum row_label label = labels[sets->key[at]];

			if (label < ROW_LABEL_CNT &&
			    convert_label(unpacker, &label_specs[label], sets->value[at],
					  &set.labels.of[label]))
				continue;
			reader->has_unknown_data = true;
			set.is_left_out |= sets->keys[sets->key[at]]->is_essential;
		}
		choice(unpacker, set.labels.of[ROW_GC_GENERATION], GC_GENERATION_SLOTS);
		set.labels.of[ROW_HOLDER_STATE] =
			convert_state(reader, set.labels.of[ROW_HOLDER_STATE]);
		vec_push(&reader->label_sets, set);
	}
	require_columns(unpacker, at == sets->n_key);
	free(labels);
}

static void find_column(struct row_reader *reader, const struct row_spec *spec,
			const Pvp__Values *values, struct cursor *cursor)
{
	struct unpacker *unpacker = reader->unpacker;

	for (const struct value_spec *known = spec->values; known < spec->values + spec->value_cnt;
	     known++) {
		if (!is_named(values->name, known->name))
			continue;
		require(unpacker,
			values->unit == known->unit && values->combining == known->combining,
			WRONG_TYPE);
		vec_for_each(column, &cursor->columns)
			require(unpacker, column->offset != known->offset, "it has a column twice");
		if (require_columns(unpacker, values->n_value == cursor->rows->n_thread))
			vec_push(&cursor->columns,
				 (struct known_column){ values->value, known->offset });
		return;
	}
	reader->has_unknown_data = true;
}

/* Returns whether the row is to be added. `target` is the model's struct, which gets its values. */
static bool read_row(struct row_reader *reader, struct cursor *cursor, size_t at, struct row *row,
		     void *target)
{
	struct unpacker *unpacker = reader->unpacker;
	const Pvp__Rows *rows = cursor->rows;
	uint32_t set = rows->n_label_set ? rows->label_set[at] : 0;

	cursor->start_ns += rows->n_start_step_ns ? (uint64_t)rows->start_step_ns[at] : 0;
	if (!require(unpacker, set < reader->label_sets.count, MISSING_PART) ||
	    reader->label_sets.items[set].is_left_out)
		return false;
	row->thread = resolve(unpacker, &unpacker->threads, rows->thread[at]);
	row->node = rows->n_node ? resolve(unpacker, &unpacker->nodes, rows->node[at]) : ROOT_NODE;
	row->state = rows->n_state ? convert_state(reader, rows->state[at]) : STATE_CPU;
	row->labels = reader->label_sets.items[set].labels;
	row->start_ns = cursor->start_ns;
	row->duration_ns = rows->n_duration_ns ? amount(unpacker, rows->duration_ns[at]) : 0;
	vec_for_each(column, &cursor->columns)
		*(uint64_t *)((char *)target + column->offset) =
			amount(unpacker, column->values[at]);
	return !unpacker->fault;
}

static void unpack_row(struct row_reader *reader, const struct row_spec *spec,
		       struct cursor *cursor, size_t at)
{
	struct unpacker *unpacker = reader->unpacker;
	struct row row;

	if (spec == &sample_spec) {
		struct sample sample = { 0 };

		if (!read_row(reader, cursor, at, &row, &sample))
			return;
		row_to_sample(&row, &sample);
		unpacker_add_sample(unpacker, &sample, row.labels.of[ROW_BY_TASK]);
	} else if (spec == &allocation_spec) {
		struct sample sample = { 0 };

		if (!read_row(reader, cursor, at, &row, &sample))
			return;
		sample.key = (struct sample_key){ row.thread, row.node,
						  .labels.endpoint = row.labels.of[ROW_ENDPOINT] };
		profile_add_allocations(unpacker->profile, &sample);
	} else if (spec == &segment_spec) {
		struct segment segment = { 0 };

		if (!read_row(reader, cursor, at, &row, &segment))
			return;
		row_to_segment(&row, &segment);
		unpacker_add_segment(unpacker, &segment);
	} else if (spec == &bucket_spec) {
		struct request_bucket bucket = { 0 };

		if (!read_row(reader, cursor, at, &row, &bucket))
			return;
		row_to_bucket(&row, &bucket);
		profile_add_requests(unpacker->profile, &bucket);
	} else if (spec == &reading_spec || spec == &heap_type_spec) {
		struct profile *profile = unpacker->profile;
		struct memory_event event = { 0 };

		if (!read_row(reader, cursor, at, &row, &event))
			return;
		row_to_memory(&row, profile, &event);
		vec_push(spec == &reading_spec ? &profile->memory_readings : &profile->heap_types,
			 event);
	} else {
		struct incident incident = { 0 };

		if (!read_row(reader, cursor, at, &row, &incident))
			return;
		row_to_incident(&row, unpacker->profile->start_unix_ns, &incident);
		(spec == &incident_spec	    ? unpacker_add_incident
		 : spec == &suppressed_spec ? unpacker_add_suppressed_firing
					    : unpacker_add_slow_request)(unpacker, &incident);
	}
}

static void unpack_rows(struct row_reader *reader, const struct row_spec *spec,
			const Pvp__Rows *rows)
{
	struct cursor cursor = { rows };
	size_t count = rows->n_thread;

	require_columns(reader->unpacker, fits(rows->n_node, count) && fits(rows->n_state, count) &&
						  fits(rows->n_label_set, count) &&
						  fits(rows->n_start_step_ns, count) &&
						  fits(rows->n_duration_ns, count));
	for (size_t i = 0; i < rows->n_values; i++)
		find_column(reader, spec, rows->values[i], &cursor);
	for (size_t at = 0; at < count && !reader->unpacker->fault; at++)
		unpack_row(reader, spec, &cursor, at);
	free(cursor.columns.items);
}

static const struct row_spec *find_event_spec(const Pvp__Rows *events)
{
	const struct row_spec *specs[] = { &segment_spec,      &incident_spec,	&bucket_spec,
					   &slow_request_spec, &reading_spec,	&heap_type_spec,
					   &allocation_spec,   &suppressed_spec };

	for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
		if (is_named(events->kind, specs[i]->event_kind))
			return specs[i];
	}
	return NULL;
}

void capture_unpack_rows(struct unpacker *unpacker)
{
	const Pvp__Capture *message = unpacker->message;
	struct row_reader reader = { unpacker };

	vec_push(&reader.label_sets, (struct label_set){ 0 });
	if (message->label_sets)
		unpack_label_sets(&reader, message->label_sets);
	if (message->sample_rows)
		unpack_rows(&reader, &sample_spec, message->sample_rows);
	for (size_t i = 0; i < message->n_events; i++) {
		const struct row_spec *spec = find_event_spec(message->events[i]);

		if (spec)
			unpack_rows(&reader, spec, message->events[i]);
		else
			reader.has_unknown_data = true;
	}
	profile_settle_slow_requests(unpacker->profile);
	if (reader.has_unknown_data)
		profile_add_remark(
			unpacker->profile, &unpacker->profile->notes,
			"A later pitviper recorded more than this one knows, and that "
			"was left out. Upgrade, and open the original capture to see it.");
	free(reader.label_sets.items);
}
