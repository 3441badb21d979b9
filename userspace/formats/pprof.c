/*
 * Protobuf messages that follow each other are read as one, with their lists joined. So each item
 * is written as a Profile of its own, and memory doesn't grow with the depth of the stacks.
 */
#include "formats/pprof.h"

#include "portable.h"
#include "pprof.pb-c.h"
#include "util/gzip.h"
#include "util/text.h"

#define MAPPING_ID 1

/* The order is fixed, since pprof merges only files whose types are the same. */
enum value {
	VALUE_CPU_NS,
	VALUE_WALL_NS,
	VALUE_CALLS,
	VALUE_RESUMES,
	VALUE_CNT,
};

struct used_function {
	struct used_function_key {
		uint32_t name;
		uint32_t file;
		int32_t first_line;
	} key;
};

struct writer {
	const struct profile *profile;
	struct gzip *gzip;
	bool is_on_task_clock; /* which then takes the place of the wall clock */
	enum value first_value;
	size_t value_cnt;
	/* Only what is written: the profile's own also have what the filters took out. */
	struct string_pool strings;
	struct table functions;
	struct table locations; /* frames, of those functions */
	uint32_t *location_id_of_frame;
	VEC(uint64_t) stack;
};

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
	uint8_t *bytes = alloc_resize(NULL, pprof__profile__get_packed_size(part), 1);

	gzip_write(writer->gzip, bytes, pprof__profile__pack(part, bytes));
	free(bytes);
}

#define write_item(writer, list, item)                                                             \
	write_part(writer,                                                                         \
		   &(Pprof__Profile){ PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor),        \
				      .n_##list = 1, .list = (__typeof__(item)[]){ item } })

/* pprof prints names to a terminal as they are. */
static uint32_t intern(struct writer *writer, const char *raw)
{
	char *text = text_printable(raw);
	uint32_t index = string_pool_intern(&writer->strings, text);

	free(text);
	return index;
}

static uint32_t add_location(struct writer *writer, const char *name, const char *file,
			     int32_t first_line, int32_t line)
{
	struct used_function_key function = { intern(writer, name), intern(writer, file),
					      first_line };
	struct frame_key location = { table_intern(&writer->functions, &function), line };

	return table_intern(&writer->locations, &location) + 1;
}

static uint32_t location_id_of(struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct frame_key *frame = &profile_frame(profile, index)->key;
	const struct function_key *function = &profile_function(profile, frame->function)->key;

	if (!writer->location_id_of_frame[index])
		writer->location_id_of_frame[index] = add_location(
			writer, profile_string(profile, function->name),
			profile_string(profile, function->file), function->first_line, frame->line);
	return writer->location_id_of_frame[index];
}

static void find_stack(struct writer *writer, const struct sample_key *sample)
{
	const char *wait_frame = state_names[sample->state].frame;

	writer->stack.count = 0;
	if (wait_frame)
		vec_push(&writer->stack, add_location(writer, wait_frame, "", 0, 0));
	for (uint32_t index = sample->node; index != ROOT_NODE;) {
		const struct node_key *node = &profile_node(writer->profile, index)->key;

		vec_push(&writer->stack, location_id_of(writer, node->frame));
		index = node->parent;
	}
}

static Pprof__Label make_label(struct writer *writer, const char *key, const char *text,
			       uint64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	label.key = intern(writer, key);
	label.text = intern(writer, text);
	label.number = number;
	return label;
}

static void write_sample(struct writer *writer, const struct sample *sample, uint64_t time_ns)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = profile_thread(profile, sample->key.thread);
	Pprof__Label name = make_label(writer, "thread", profile_string(profile, thread->name), 0);
	Pprof__Label state = make_label(writer, "state", state_names[sample->key.state].key, 0);
	/* Numbers, since -tagfocus compares digits with no other kind of label. */
	Pprof__Label tid = make_label(writer, "tid", "", thread->key.tid);
	Pprof__Label pid = make_label(writer, "pid", "",
				      profile_process(profile, thread->key.process)->key.pid);
	Pprof__Label *labels[] = { &name, &state, &tid, &pid };
	uint64_t values[VALUE_CNT] = {
		[VALUE_CPU_NS] = state_is_on_cpu(sample->key.state) ? time_ns : 0,
		[VALUE_WALL_NS] = time_ns,
		[VALUE_CALLS] = sample->call_cnt,
		[VALUE_RESUMES] = sample->resume_cnt,
	};
	Pprof__Sample message = PPROF__SAMPLE__INIT;

	find_stack(writer, &sample->key);
	message.n_location_ids = writer->stack.count;
	message.location_ids = writer->stack.items;
	message.n_values = writer->value_cnt;
	message.values = values + writer->first_value;
	message.n_labels = ARRAY_LEN(labels);
	message.labels = labels;
	write_item(writer, samples, &message);
}

static void write_samples(struct writer *writer, struct view view)
{
	/* Otherwise a file made for the CPU clock would pass CPU time off as wall time. */
	if (writer->profile->clocks == CLOCKS_BOTH && view.clock == VIEW_CLOCK_CPU)
		view.clock = VIEW_CLOCK_WALL;
	table_for_each(const struct sample, sample, &writer->profile->samples) {
		uint64_t time_ns = view_has_state(&view, sample->key.state) ? sample->time_ns : 0;

		if (view_has_thread(&view, writer->profile, sample->key.thread) &&
		    (time_ns || sample->call_cnt || sample->resume_cnt))
			write_sample(writer, sample, time_ns);
	}
}

static Pprof__ValueType make_type(struct writer *writer, enum value value)
{
	static const char *const names[VALUE_CNT] = { "cpu", "wall", "calls", "resumes" };
	const struct profile *profile = writer->profile;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = intern(writer, profile->counts_samples				? "samples"
				   : writer->is_on_task_clock && value == VALUE_WALL_NS ? "task"
				   : profile->clocks == CLOCKS_UNSTATED			? "time"
									: names[value]);
	type.unit = intern(writer, value < VALUE_CALLS && !profile->counts_samples ? "nanoseconds"
										   : "count");
	return type;
}

static void write_header(struct writer *writer, enum view_clock clock)
{
	const struct profile *profile = writer->profile;
	Pprof__ValueType period_type = make_type(writer, writer->first_value);
	Pprof__Profile header = PPROF__PROFILE__INIT;

	for (size_t value = 0; value < writer->value_cnt; value++) {
		Pprof__ValueType type = make_type(writer, writer->first_value + value);

		write_item(writer, sample_types, &type);
	}
	table_for_each(const struct remark, note, &profile->notes)
		write_item(writer, comments, intern(writer, profile_string(profile, note->key)));
	header.start_unix_ns = profile->start_unix_ns;
	header.duration_ns = profile->duration_ns;
	header.period_type = &period_type;
	header.period = profile->sample_hz ? NS_PER_S / profile->sample_hz : 0;
	header.default_sample_type =
		make_type(writer, clock == VIEW_CLOCK_CPU ? writer->first_value : VALUE_WALL_NS)
			.type;
	write_part(writer, &header);
}

/* Without one that claims to have all names, pprof looks for a binary to take them from. */
static void write_mapping(struct writer *writer)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = MAPPING_ID;
	mapping.file = intern(writer, "[python]");
	mapping.has_functions = mapping.has_files = mapping.has_lines = true;
	write_item(writer, mappings, &mapping);
}

static void write_locations(struct writer *writer)
{
	for (uint32_t i = 0; i < writer->locations.count; i++) {
		const struct frame *frame = table_at(&writer->locations, i);
		Pprof__Location location = PPROF__LOCATION__INIT;
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = frame->key.function + 1;
		line.line = frame->key.line;
		location.id = i + 1;
		location.mapping_id = MAPPING_ID;
		location.line = &line;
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

void pprof_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct writer writer = {
		.profile = profile,
		.gzip = gzip_start(out),
		.is_on_task_clock = view->clock == VIEW_CLOCK_TASK,
		.value_cnt = profile->kind == PROFILE_TRACED ? VALUE_CNT : VALUE_CALLS,
		.functions = TABLE_OF(struct used_function),
		.locations = TABLE_OF(struct frame),
		.location_id_of_frame = alloc_zeroed(profile->frames.count, sizeof(uint32_t)),
	};

	/* An import has only the clock that it has. */
	if (profile->clocks != CLOCKS_BOTH) {
		writer.first_value =
			profile->clocks == CLOCKS_CPU_ONLY ? VALUE_CPU_NS : VALUE_WALL_NS;
		writer.value_cnt = 1;
	}
	string_pool_init(&writer.strings);
	write_header(&writer, view->clock);
	write_samples(&writer, *view);
	write_mapping(&writer);
	write_locations(&writer);
	write_functions(&writer);
	for (uint32_t i = 0; i < writer.strings.entries.count; i++)
		write_item(&writer, strings, (char *)string_pool_at(&writer.strings, i));
	gzip_finish(writer.gzip);
	free(writer.stack.items);
	free(writer.location_id_of_frame);
	table_clear(&writer.locations);
	table_clear(&writer.functions);
	string_pool_free(&writer.strings);
}
