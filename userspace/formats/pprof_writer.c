/*
 * Protobuf messages that follow each other are read as one, with their lists joined. So each item
 * is written as a Profile of its own, and memory doesn't grow with the depth of the stacks.
 */
#include "formats/pprof_writer.h"

#include "portable.h"
#include "util/gzip.h"

#include <string.h>

#define MAPPING_ID 1
/* The most that each of these takes in the file, a string's own text aside. */
#define MAX_ENTRY_BYTES 32
#define MAX_STRING_HEAD_BYTES 4
#define MAX_LOCATION_ID_BYTES 5

struct used_function {
	struct used_function_key {
		uint32_t name;
		uint32_t file;
		int32_t first_line;
		uint32_t mapping; /* among the writer's, plus one; 0 for Python's */
	} key;
	uint64_t addr;
};

static void write_message(struct pprof_writer *writer, const Pprof__Profile *part)
{
	size_t size = pprof__profile__get_packed_size(part);
	uint8_t *bytes = alloc_resize(NULL, size, 1);

	gzip_write(writer->gzip, bytes, pprof__profile__pack(part, bytes));
	writer->written_bytes += size;
	free(bytes);
}

#define write_item(writer, list, item)                                                             \
	write_message(writer,                                                                      \
		      &(Pprof__Profile){ PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor),     \
					 .n_##list = 1, .list = (__typeof__(item)[]){ item } })

uint32_t pprof_writer_intern(struct pprof_writer *writer, const char *raw)
{
	char *text = server_fit_name(raw, writer->limits.max_name_bytes);
	uint32_t old_cnt = writer->strings.entries.count;
	uint32_t index = string_pool_intern(&writer->strings, text);

	if (index == old_cnt)
		writer->string_bytes += MAX_STRING_HEAD_BYTES + strlen(text);
	free(text);
	return index;
}

static uint32_t add_location(struct pprof_writer *writer, struct used_function function,
			     int32_t line)
{
	struct frame_key location = { table_intern(&writer->functions, &function.key), line };

	((struct used_function *)table_at(&writer->functions, location.function))->addr =
		function.addr;
	return table_intern(&writer->locations, &location) + 1;
}

static uint32_t add_named_location(struct pprof_writer *writer, const char *name)
{
	return add_location(writer, (struct used_function){ { pprof_writer_intern(writer, name) } },
			    0);
}

static uint32_t add_mapping(struct pprof_writer *writer, const struct mapping *source)
{
	struct mapping mapping = *source;

	mapping.key.path =
		pprof_writer_intern(writer, profile_string(writer->profile, source->key.path));
	mapping.key.build_id =
		pprof_writer_intern(writer, profile_string(writer->profile, source->key.build_id));

	uint32_t index = table_intern(&writer->mappings, &mapping.key);

	*(struct mapping *)table_at(&writer->mappings, index) = mapping;
	return index + 1;
}

static uint32_t intern_name(struct pprof_writer *writer, const struct function *function)
{
	const struct profile *profile = writer->profile;
	const char *name = profile_string(profile, function->key.name);

	if (!writer->names_have_files || function->key.kind != FRAME_PYTHON)
		return pprof_writer_intern(writer, name);

	char *spelled = alloc_format(
		"%s:%s", profile_string(profile, function->short_file ?: function->key.file), name);
	uint32_t index = pprof_writer_intern(writer, spelled);

	free(spelled);
	return index;
}

static uint32_t location_id_of(struct pprof_writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct frame_key *frame = &profile_frame(profile, index)->key;
	const struct function *function = profile_function(profile, frame->function);
	const struct mapping *mapping = profile_mapping_of(profile, function);

	if (writer->location_id_of_frame[index])
		return writer->location_id_of_frame[index];

	struct used_function used = { .addr = function->addr };

	used.key.name = intern_name(writer, function);
	used.key.file = pprof_writer_intern(writer, profile_string(profile, function->key.file));
	used.key.first_line = function->key.first_line;
	used.key.mapping = mapping ? add_mapping(writer, mapping) : 0;
	return writer->location_id_of_frame[index] = add_location(writer, used, frame->line);
}

void pprof_writer_add_label(struct pprof_writer *writer, const char *key, const char *text,
			    uint64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = pprof_writer_intern(writer, key);
	label.text = pprof_writer_intern(writer, text);
	label.number = number;
	vec_push(&writer->labels, label);
}

void pprof_writer_add_sample(struct pprof_writer *writer, uint32_t leaf, enum thread_state state,
			     const uint64_t *values)
{
	Pprof__Label **labels = alloc_zeroed(writer->labels.count, sizeof(Pprof__Label *));
	Pprof__Sample message = PPROF__SAMPLE__INIT;

	server_list_frames(writer->profile, leaf, state, writer->limits.max_depth, &writer->frames);
	writer->stack.count = 0;
	vec_for_each(frame, &writer->frames)
		vec_push(&writer->stack, frame->name ? add_named_location(writer, frame->name)
						     : location_id_of(writer, frame->frame));
	vec_for_each(label, &writer->labels)
		labels[message.n_labels++] = label;
	message.labels = labels;
	message.n_location_ids = writer->stack.count;
	message.location_ids = writer->stack.items;
	message.n_values = writer->value_cnt;
	message.values = (uint64_t *)values;
	write_item(writer, samples, &message);
	writer->labels.count = 0;
	free(labels);
}

void pprof_writer_add_comment(struct pprof_writer *writer, const char *text)
{
	write_item(writer, comments, pprof_writer_intern(writer, text));
}

static Pprof__ValueType make_type(struct pprof_writer *writer, enum pprof_value value)
{
	static const char *const names[VALUE_CNT] = { "cpu", "wall", "calls", "resumes" };
	static const char *const byte_names[MEMORY_MEASURE_CNT] = { "inuse_space", "peak_space",
								    "alloc_space" };
	const struct profile *profile = writer->profile;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	if (value >= VALUE_FIRST_BYTES) {
		type.type = pprof_writer_intern(writer, byte_names[value - VALUE_FIRST_BYTES]);
		type.unit = pprof_writer_intern(writer, "bytes");
		return type;
	}
	type.type = pprof_writer_intern(
		writer, profile->counts_samples				     ? "samples"
			: writer->is_on_task_clock && value == VALUE_WALL_NS ? "task"
			: profile->clocks == CLOCKS_UNSTATED		     ? "time"
									     : names[value]);
	type.unit = pprof_writer_intern(
		writer, value < VALUE_CALLS && !profile->counts_samples ? "nanoseconds" : "count");
	return type;
}

void pprof_writer_add_header(struct pprof_writer *writer, enum pprof_value default_value)
{
	const struct profile *profile = writer->profile;
	Pprof__ValueType period_type = make_type(writer, writer->first_value);
	Pprof__Profile header = PPROF__PROFILE__INIT;

	for (size_t value = 0; value < writer->value_cnt; value++) {
		Pprof__ValueType type = make_type(writer, writer->first_value + value);

		write_item(writer, sample_types, &type);
	}
	header.start_unix_ns = writer->start_unix_ns;
	header.duration_ns = profile->duration_ns;
	header.period_type = &period_type;
	header.period = profile->sample_hz ? NS_PER_S / profile->sample_hz : 0;
	header.default_sample_type = make_type(writer, default_value).type;
	if (default_value >= VALUE_FIRST_BYTES) {
		period_type.type = pprof_writer_intern(writer, "space");
		header.period = MEMORY_GAP_BYTES;
	}
	write_message(writer, &header);
}

/* Without one that claims to have all names, pprof looks for a binary to take them from. */
static void write_mappings(struct pprof_writer *writer)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = MAPPING_ID;
	mapping.file = pprof_writer_intern(writer, "[python]");
	mapping.has_functions = mapping.has_files = mapping.has_lines = true;
	write_item(writer, mappings, &mapping);
	table_for_each(const struct mapping, source, &writer->mappings) {
		mapping.id++;
		mapping.file = source->key.path;
		mapping.build_id = source->key.build_id;
		mapping.start_address = source->start_addr;
		mapping.end_address = source->end_addr;
		mapping.file_offset = source->file_off;
		write_item(writer, mappings, &mapping);
	}
}

static void write_locations(struct pprof_writer *writer)
{
	for (uint32_t i = 0; i < writer->locations.count; i++) {
		const struct frame *frame = table_at(&writer->locations, i);
		const struct used_function *function =
			table_at(&writer->functions, frame->key.function);
		Pprof__Location location = PPROF__LOCATION__INIT;
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = frame->key.function + 1;
		line.line = frame->key.line;
		location.id = i + 1;
		location.mapping_id = MAPPING_ID + function->key.mapping;
		location.address = function->addr;
		location.n_lines = 1;
		location.lines = (Pprof__Line *[]){ &line };
		write_item(writer, locations, &location);
	}
}

static void write_functions(struct pprof_writer *writer)
{
	for (uint32_t i = 0; i < writer->functions.count; i++) {
		const struct used_function *used = table_at(&writer->functions, i);
		Pprof__Function function = PPROF__FUNCTION__INIT;

		function.id = i + 1;
		function.name = used->key.name;
		function.file = used->key.file;
		function.first_line = used->key.first_line;
		write_item(writer, functions, &function);
	}
}

struct pprof_writer pprof_writer_start(FILE *out, const struct profile *profile)
{
	struct pprof_writer writer = {
		.profile = profile,
		.limits = SERVER_NO_LIMITS,
		.gzip = gzip_start(out),
		.start_unix_ns = profile->start_unix_ns,
		.mappings = TABLE_OF(struct mapping),
		.functions = TABLE_OF(struct used_function),
		.locations = TABLE_OF(struct frame),
		.location_id_of_frame = alloc_zeroed(profile->frames.count, sizeof(uint32_t)),
	};

	string_pool_init(&writer.strings);
	return writer;
}

void pprof_writer_finish(struct pprof_writer *writer)
{
	write_mappings(writer);
	write_locations(writer);
	write_functions(writer);
	for (uint32_t i = 0; i < writer->strings.entries.count; i++)
		write_item(writer, strings, (char *)string_pool_at(&writer->strings, i));
	gzip_finish(writer->gzip);
	free(writer->frames.items);
	free(writer->stack.items);
	free(writer->labels.items);
	free(writer->location_id_of_frame);
	table_clear(&writer->locations);
	table_clear(&writer->mappings);
	table_clear(&writer->functions);
	string_pool_free(&writer->strings);
}

bool pprof_writer_has_room(const struct pprof_writer *writer, size_t reserved_bytes)
{
	const struct server_limits *limits = &writer->limits;
	size_t entry_cnt = (size_t)writer->locations.count + writer->functions.count +
			   2UL * writer->mappings.count;
	size_t frame_bytes =
		MAX_LOCATION_ID_BYTES +
		(writer->profile->mappings.count ? 4 : 2) *
			(MAX_ENTRY_BYTES + MAX_STRING_HEAD_BYTES + limits->max_name_bytes);

	/* One frame more covers the sample's labels and other fields, and the mapping. */
	return writer->written_bytes + writer->string_bytes + entry_cnt * MAX_ENTRY_BYTES +
		       (limits->max_depth + 1) * frame_bytes + reserved_bytes <=
	       limits->max_bytes;
}
