/*
 * Protobuf messages that follow each other are read as one, with their lists joined. So each item
 * is written as a Profile of its own, and memory doesn't grow with the depth of the stacks.
 */
#include "formats/pprof.h"

#include "portable.h"
#include "pprof.pb-c.h"
#include "util/gzip.h"
#include "util/text.h"

#include <string.h>

#define MAPPING_ID 1
#define ELLIPSIS_BYTES 3
/* The most that each of these takes in the file, a string's own text aside. */
#define MAX_ENTRY_BYTES 32
#define MAX_STRING_HEAD_BYTES 4
#define MAX_LOCATION_ID_BYTES 5

/* The order is fixed, since pprof merges only files whose types are the same. */
enum value {
	VALUE_CPU_NS,
	VALUE_WALL_NS,
	VALUE_CALLS,
	VALUE_RESUMES,
	VALUE_CNT,
	/* With --memory, in their place. They are in the order of enum memory_measure. */
	VALUE_FIRST_BYTES,
};

struct used_function {
	struct used_function_key {
		uint32_t name;
		uint32_t file;
		int32_t first_line;
		uint32_t mapping; /* among the writer's, plus one; 0 for Python's */
	} key;
	uint64_t addr;
};

struct writer {
	const struct profile *profile;
	struct pprof_limits limits;
	struct gzip *gzip;
	size_t written_bytes;
	size_t string_bytes;
	uint64_t start_unix_ns;
	bool is_on_task_clock; /* which then takes the place of the wall clock */
	enum value first_value;
	size_t value_cnt;
	/* Only what is written: the profile's own also have what the filters took out. */
	struct string_pool strings;
	struct table mappings;
	struct table functions;
	struct table locations; /* frames, of those functions */
	uint32_t *location_id_of_frame;
	/* Of the next sample. */
	VEC(uint64_t) stack;
	VEC(Pprof__Label) labels;
};

typedef VEC(struct label) label_list;

static void write_message(struct writer *writer, const Pprof__Profile *part)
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

static const char *keep_end(char *text, size_t max_bytes)
{
	size_t size = strlen(text);

	if (size <= max_bytes)
		return text;

	char *end = text + size - max_bytes + ELLIPSIS_BYTES;

	while (text_is_inside_character(end))
		end++;
	return memset(end - ELLIPSIS_BYTES, '.', ELLIPSIS_BYTES);
}

/* pprof prints names to a terminal as they are. */
static uint32_t intern(struct writer *writer, const char *raw)
{
	char *text = text_printable(raw);
	const char *kept = keep_end(text, writer->limits.max_name_bytes);
	uint32_t old_cnt = writer->strings.entries.count;
	uint32_t index = string_pool_intern(&writer->strings, kept);

	if (index == old_cnt)
		writer->string_bytes += MAX_STRING_HEAD_BYTES + strlen(kept);
	free(text);
	return index;
}

static uint32_t add_location(struct writer *writer, struct used_function function, int32_t line)
{
	struct frame_key location = { table_intern(&writer->functions, &function.key), line };

	((struct used_function *)table_at(&writer->functions, location.function))->addr =
		function.addr;
	return table_intern(&writer->locations, &location) + 1;
}

static uint32_t add_named_location(struct writer *writer, const char *name)
{
	return add_location(writer, (struct used_function){ { intern(writer, name) } }, 0);
}

static uint32_t add_mapping(struct writer *writer, const struct mapping *source)
{
	struct mapping mapping = *source;

	mapping.key.path = intern(writer, profile_string(writer->profile, source->key.path));
	mapping.key.build_id =
		intern(writer, profile_string(writer->profile, source->key.build_id));

	uint32_t index = table_intern(&writer->mappings, &mapping.key);

	*(struct mapping *)table_at(&writer->mappings, index) = mapping;
	return index + 1;
}

static uint32_t location_id_of(struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct frame_key *frame = &profile_frame(profile, index)->key;
	const struct function *function = profile_function(profile, frame->function);
	const struct mapping *mapping = profile_mapping_of(profile, function);

	if (writer->location_id_of_frame[index])
		return writer->location_id_of_frame[index];

	struct used_function used = { .addr = function->addr };

	used.key.name = intern(writer, profile_string(profile, function->key.name));
	used.key.file = intern(writer, profile_string(profile, function->key.file));
	used.key.first_line = function->key.first_line;
	used.key.mapping = mapping ? add_mapping(writer, mapping) : 0;
	return writer->location_id_of_frame[index] = add_location(writer, used, frame->line);
}

static void find_stack(struct writer *writer, uint32_t leaf, enum thread_state state)
{
	const char *wait_frame = state_names[state].frame;

	writer->stack.count = 0;
	if (wait_frame)
		vec_push(&writer->stack, add_named_location(writer, wait_frame));
	for (uint32_t index = leaf; index != ROOT_NODE;) {
		const struct node_key *node = &profile_node(writer->profile, index)->key;

		if (writer->stack.count + 1 == writer->limits.max_depth &&
		    node->parent != ROOT_NODE) {
			vec_push(&writer->stack, add_named_location(writer, FRAME_NAME_TRUNCATED));
			return;
		}
		vec_push(&writer->stack, location_id_of(writer, node->frame));
		index = node->parent;
	}
}

static void add_label(struct writer *writer, const char *key, const char *text, uint64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = intern(writer, key);
	label.text = intern(writer, text);
	label.number = number;
	vec_push(&writer->labels, label);
}

static void write_stack(struct writer *writer, const uint64_t *values)
{
	Pprof__Label **labels = alloc_zeroed(writer->labels.count, sizeof(Pprof__Label *));
	Pprof__Sample message = PPROF__SAMPLE__INIT;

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

static bool is_reserved_label(const char *name, struct sample_labels own)
{
	return (own.endpoint && !strcmp(name, "endpoint")) || (own.peer && !strcmp(name, "peer")) ||
	       !strcmp(name, "thread") || !strcmp(name, "state") || !strcmp(name, "tid") ||
	       !strcmp(name, "pid") || text_starts_with(name, "pprof::");
}

static void add_process_label(struct writer *writer, const struct label *label,
			      struct sample_labels own)
{
	const char *name = profile_string(writer->profile, label->key.name);
	char *key = alloc_format("%s%s", is_reserved_label(name, own) ? "label_" : "", name);

	add_label(writer, key, profile_string(writer->profile, label->value), 0);
	free(key);
}

static void write_sample(struct writer *writer, const struct sample *sample, uint64_t time_ns,
			 const label_list *labels_of_process)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = profile_thread(profile, sample->key.thread);
	uint64_t values[VALUE_CNT] = {
		[VALUE_CPU_NS] = state_is_on_cpu(sample->key.state) ? time_ns : 0,
		[VALUE_WALL_NS] = time_ns,
		[VALUE_CALLS] = sample->call_cnt,
		[VALUE_RESUMES] = sample->resume_cnt,
	};

	add_label(writer, "thread", profile_string(profile, thread->name), 0);
	if (!profile->counts_bytes)
		add_label(writer, "state", state_names[sample->key.state].key, 0);
	/* Numbers, since -tagfocus compares digits with no other kind of label. */
	add_label(writer, "tid", "", thread->key.tid);
	add_label(writer, "pid", "", profile_process(profile, thread->key.process)->key.pid);
	vec_for_each(label, &labels_of_process[thread->key.process])
		add_process_label(writer, label, sample->key.labels);
	if (sample->key.labels.endpoint)
		add_label(writer, "endpoint", profile_string(profile, sample->key.labels.endpoint),
			  0);
	if (sample->key.labels.peer)
		add_label(writer, "peer", profile_string(profile, sample->key.labels.peer), 0);
	find_stack(writer, sample->key.node, sample->key.state);
	write_stack(writer, profile->counts_bytes ? sample->bytes : values + writer->first_value);
}

static void write_samples(struct writer *writer, struct view view)
{
	const struct profile *profile = writer->profile;
	label_list *labels_of_process = alloc_zeroed(profile->processes.count, sizeof(label_list));

	table_for_each(const struct label, label, &profile->labels)
		vec_push(&labels_of_process[label->key.process], *label);
	/* Otherwise a file made for the CPU clock would pass CPU time off as wall time. */
	if (profile->clocks == CLOCKS_BOTH && view.clock == VIEW_CLOCK_CPU)
		view.clock = VIEW_CLOCK_WALL;
	table_for_each(const struct sample, sample, &profile->samples) {
		uint64_t time_ns = view_has_state(&view, sample->key.state) ? sample->time_ns : 0;

		if (view_has_thread(&view, profile, sample->key.thread) &&
		    (time_ns || sample->call_cnt || sample->resume_cnt || profile->counts_bytes))
			write_sample(writer, sample, time_ns, labels_of_process);
	}
	for (uint32_t process = 0; process < profile->processes.count; process++)
		free(labels_of_process[process].items);
	free(labels_of_process);
}

static Pprof__ValueType make_type(struct writer *writer, enum value value)
{
	static const char *const names[VALUE_CNT] = { "cpu", "wall", "calls", "resumes" };
	static const char *const byte_names[MEMORY_MEASURE_CNT] = { "inuse_space", "peak_space",
								    "alloc_space" };
	const struct profile *profile = writer->profile;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	if (value >= VALUE_FIRST_BYTES) {
		type.type = intern(writer, byte_names[value - VALUE_FIRST_BYTES]);
		type.unit = intern(writer, "bytes");
		return type;
	}
	type.type = intern(writer, profile->counts_samples				? "samples"
				   : writer->is_on_task_clock && value == VALUE_WALL_NS ? "task"
				   : profile->clocks == CLOCKS_UNSTATED			? "time"
									: names[value]);
	type.unit = intern(writer, value < VALUE_CALLS && !profile->counts_samples ? "nanoseconds"
										   : "count");
	return type;
}

static void write_header(struct writer *writer, enum value default_value)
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
		period_type.type = intern(writer, "space");
		header.period = MEMORY_GAP_BYTES;
	}
	write_message(writer, &header);
}

/* Without one that claims to have all names, pprof looks for a binary to take them from. */
static void write_mappings(struct writer *writer)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = MAPPING_ID;
	mapping.file = intern(writer, "[python]");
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

static void write_locations(struct writer *writer)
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

static void write_functions(struct writer *writer)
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

static struct writer start_writing(FILE *out, const struct profile *profile)
{
	struct writer writer = {
		.profile = profile,
		.limits = { SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX },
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

static void finish_writing(struct writer *writer)
{
	write_mappings(writer);
	write_locations(writer);
	write_functions(writer);
	for (uint32_t i = 0; i < writer->strings.entries.count; i++)
		write_item(writer, strings, (char *)string_pool_at(&writer->strings, i));
	gzip_finish(writer->gzip);
	free(writer->stack.items);
	free(writer->labels.items);
	free(writer->location_id_of_frame);
	table_clear(&writer->locations);
	table_clear(&writer->mappings);
	table_clear(&writer->functions);
	string_pool_free(&writer->strings);
}

void pprof_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct writer writer = start_writing(out, profile);

	writer.is_on_task_clock = view->clock == VIEW_CLOCK_TASK;
	writer.value_cnt = profile_has_counts(profile) ? VALUE_CNT : VALUE_CALLS;
	/* An import has only the clock that it has. */
	if (profile->clocks != CLOCKS_BOTH) {
		writer.first_value =
			profile->clocks == CLOCKS_CPU_ONLY ? VALUE_CPU_NS : VALUE_WALL_NS;
		writer.value_cnt = 1;
	}
	if (profile->counts_bytes) {
		writer.first_value = VALUE_FIRST_BYTES;
		writer.value_cnt = MEMORY_MEASURE_CNT;
	}
	write_header(&writer, profile->counts_bytes ? VALUE_FIRST_BYTES + profile->memory_measure
			      : view->clock == VIEW_CLOCK_CPU ? writer.first_value
							      : VALUE_WALL_NS);
	table_for_each(const struct remark, note, &profile->notes)
		write_item(&writer, comments, intern(&writer, profile_string(profile, note->key)));
	write_samples(&writer, *view);
	finish_writing(&writer);
}

/* Whether it would fit even with a deepest stack, all of whose names are new and longest. */
static bool has_room_for_stack(const struct writer *writer)
{
	const struct pprof_limits *limits = &writer->limits;
	size_t entry_cnt = (size_t)writer->locations.count + writer->functions.count +
			   2UL * writer->mappings.count;
	size_t frame_bytes =
		MAX_LOCATION_ID_BYTES +
		(writer->profile->mappings.count ? 4 : 2) *
			(MAX_ENTRY_BYTES + MAX_STRING_HEAD_BYTES + limits->max_name_bytes);

	/* One frame more covers the sample's labels and other fields, and the mapping. */
	return writer->written_bytes + writer->string_bytes + entry_cnt * MAX_ENTRY_BYTES +
		       (limits->max_depth + 1) * frame_bytes <=
	       limits->max_bytes;
}

static void write_state_sample(struct writer *writer, struct pprof_stack stack)
{
	if (writer->first_value < VALUE_FIRST_BYTES)
		add_label(writer, "state", state_names[stack.key.state].key, 0);
	if (stack.key.endpoint)
		add_label(writer, "endpoint",
			  stack.key.endpoint == PPROF_OTHER_ENDPOINTS
				  ? "<other>"
				  : profile_string(writer->profile, stack.key.endpoint),
			  0);
	find_stack(writer, stack.key.node, stack.key.state);
	write_stack(writer, &stack.time_ns);
}

size_t pprof_write_part(FILE *out, const struct profile *profile, const struct pprof_part *part,
			const struct pprof_limits *limits)
{
	static const enum value values[PPROF_PART_KIND_CNT] = { VALUE_CPU_NS, VALUE_WALL_NS,
								VALUE_FIRST_BYTES + MEMORY_LIVE,
								VALUE_FIRST_BYTES +
									MEMORY_ALLOCATED };
	struct writer writer = start_writing(out, profile);
	size_t max_cnt = min_u64(part->stack_cnt, limits->max_sample_cnt), written_cnt = 0;

	writer.limits = *limits;
	writer.start_unix_ns = part->start_unix_ns;
	writer.first_value = values[part->kind];
	writer.value_cnt = 1;
	write_header(&writer, writer.first_value);
	while (written_cnt < max_cnt && (!written_cnt || has_room_for_stack(&writer)))
		write_state_sample(&writer, part->stacks[written_cnt++]);
	finish_writing(&writer);
	return written_cnt;
}
