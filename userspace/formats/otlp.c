#include "formats/otlp.h"

#include "formats/otlp_dictionary.h"
#include "portable.h"
#include "util/text.h"

#include <string.h>
#include <xxhash.h>

/* The most that a new frame takes, apart from its texts: its entries in five tables. */
#define MAX_FRAME_ENTRY_BYTES 128
#define MAX_SAMPLE_ATTRIBUTES 5

enum measure {
	/* The first four are those of enum server_measure. */
	MEASURE_CPU,
	MEASURE_WALL,
	MEASURE_LIVE_BYTES,
	MEASURE_ALLOCATED_BYTES,
	MEASURE_PEAK_BYTES,
	MEASURE_TASK,
	MEASURE_CALLS,
	MEASURE_SAMPLES,
	MEASURE_TIME,
	MEASURE_REQUESTS,
};

/* Pyroscope names a profile after its period's type. */
static const struct {
	const char *type, *unit, *period_type;
} measures[] = {
	[MEASURE_CPU] = { "cpu", "nanoseconds", "cpu" },
	[MEASURE_WALL] = { "wall", "nanoseconds", "wall" },
	[MEASURE_LIVE_BYTES] = { "inuse_space", "bytes", "space" },
	[MEASURE_ALLOCATED_BYTES] = { "alloc_space", "bytes", "space" },
	[MEASURE_PEAK_BYTES] = { "peak_space", "bytes", "space" },
	[MEASURE_TASK] = { "task", "nanoseconds", "task" },
	[MEASURE_CALLS] = { "calls", "count", "calls" },
	[MEASURE_SAMPLES] = { "samples", "count", "samples" },
	[MEASURE_TIME] = { "time", "nanoseconds", "time" },
	[MEASURE_REQUESTS] = { "slow_request", "nanoseconds", "slow_request" },
};

/* pitviper's labels under their names in OpenTelemetry's conventions. */
static const struct server_label attribute_names[] = {
	{ "service_name", "service.name" },
	{ "host", "host.name" },
	{ LABEL_CONTAINER, "container.id" },
	{ LABEL_NAMESPACE, "k8s.namespace.name" },
	{ LABEL_POD, "k8s.pod.name" },
	{ LABEL_POD_UID, "k8s.pod.uid" },
	{ LABEL_CGROUP, "process.linux.cgroup" },
	{ "python_version", "process.runtime.version" },
};

struct writer {
	FILE *out;
	const struct profile *profile;
	struct server_limits limits;
	struct otlp_dictionary *dictionary;
	uint64_t start_unix_ns;
	/* Of the open resource. */
	struct otlp_stream resource;
	VEC(ProtobufCBinaryData) profiles;
	/* Of the open profile. */
	struct otlp_stream samples;
	size_t sample_cnt;
};

struct row {
	struct server_stack stack;
	const struct thread *thread; /* or NULL */
	uint32_t peer;
	uint32_t trace_id;
	uint64_t time_unix_ns; /* only of a request */
};

static void open_stream(struct otlp_stream *stream)
{
	stream->file = alloc_stream(&stream->bytes, &stream->size);
}

static void add_resource_attribute(struct writer *writer, const char *key, const char *text,
				   uint64_t number)
{
	char *printable = text ? text_printable(text) : NULL;
	Otlp__Value value = otlp_make_value(printable, number);
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;

	pair.key = (char *)key;
	pair.value = &value;
	resource.n_attributes = 1;
	resource.attributes = (Otlp__KeyValue *[]){ &pair };
	otlp_append(writer->resource.file, &resource.base);
	free(printable);
}

static void add_label(struct writer *writer, const char *name, const char *value)
{
	if (!*value)
		return;
	if (!strcmp(name, "python_version"))
		add_resource_attribute(writer, "process.runtime.name", "cpython", 0);
	for (size_t i = 0; i < ARRAY_LEN(attribute_names); i++) {
		if (!strcmp(name, attribute_names[i].name))
			name = attribute_names[i].value;
	}
	add_resource_attribute(writer, name, value, 0);
}

static void add_row(struct writer *writer, enum measure measure, struct row row)
{
	const struct profile *profile = writer->profile;
	struct otlp_dictionary *dictionary = writer->dictionary;
	struct server_stack_key key = row.stack.key;
	uint32_t attributes[MAX_SAMPLE_ATTRIBUTES], *end = attributes;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	Otlp__Profile part = OTLP__PROFILE__INIT;

	if (!writer->sample_cnt++)
		open_stream(&writer->samples);
	if (strcmp(measures[measure].unit, "bytes") != 0)
		*end++ = otlp_add_attribute(dictionary, "state", state_names[key.state].key, 0);
	if (key.endpoint)
		*end++ = otlp_add_attribute(dictionary, "endpoint",
					    server_endpoint_name(profile, key.endpoint), 0);
	if (row.peer)
		*end++ = otlp_add_attribute(dictionary, "peer", profile_string(profile, row.peer),
					    0);
	if (row.thread && row.thread->name)
		*end++ = otlp_add_attribute(dictionary, "thread.name",
					    profile_string(profile, row.thread->name), 0);
	if (row.thread && row.thread->key.tid)
		*end++ = otlp_add_attribute(dictionary, "thread.id", NULL, row.thread->key.tid);
	sample.stack = otlp_add_stack(dictionary, key.node, key.state);
	sample.link = otlp_add_link(dictionary, row.trace_id);
	sample.n_attributes = end - attributes;
	sample.attributes = attributes;
	sample.n_values = 1;
	sample.values = &row.stack.amount;
	sample.n_times_unix_ns = measure == MEASURE_REQUESTS;
	sample.times_unix_ns = &row.time_unix_ns;
	part.n_samples = 1;
	part.samples = (Otlp__Sample *[]){ &sample };
	otlp_append(writer->samples.file, &part.base);
}

static uint64_t period_of(const struct profile *profile, enum measure measure)
{
	if (!strcmp(measures[measure].unit, "bytes"))
		return MEMORY_GAP_BYTES;
	if (measure == MEASURE_REQUESTS || !strcmp(measures[measure].unit, "count"))
		return 1;
	return profile_period_ns(profile) ?: 1;
}

/* One that has no samples is left out. */
static void end_profile(struct writer *writer, enum measure measure)
{
	if (!writer->sample_cnt)
		return;

	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT, period_type = OTLP__VALUE_TYPE__INIT;
	Otlp__Profile header = OTLP__PROFILE__INIT;
	ProtobufCBinaryData resource = otlp_stream_content(&writer->resource);
	ProtobufCBinaryData content = otlp_stream_content(&writer->samples);
	XXH128_hash_t id = XXH3_128bits_withSeed(
		content.data, content.len,
		XXH3_64bits_withSeed(resource.data, resource.len, writer->start_unix_ns + measure));

	type.type = otlp_add_string(writer->dictionary, measures[measure].type);
	type.unit = period_type.unit = otlp_add_string(writer->dictionary, measures[measure].unit);
	period_type.type = otlp_add_string(writer->dictionary, measures[measure].period_type);
	header.sample_type = &type;
	header.period_type = &period_type;
	header.period = period_of(writer->profile, measure);
	header.start_unix_ns = writer->start_unix_ns;
	header.duration_ns = writer->profile->duration_ns;
	header.id = (ProtobufCBinaryData){ sizeof(id), (uint8_t *)&id };
	otlp_append(writer->samples.file, &header.base);
	fclose(writer->samples.file);
	vec_push(&writer->profiles,
		 (ProtobufCBinaryData){ writer->samples.size, (uint8_t *)writer->samples.bytes });
	writer->sample_cnt = 0;
}

/* One that has no profiles is left out. */
static void end_resource(struct writer *writer)
{
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles profiles = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles resource = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	scope.name = "pitviper";
	scope.version = PITVIPER_VERSION;
	profiles.scope = &scope;
	profiles.n_profiles = writer->profiles.count;
	profiles.profiles = writer->profiles.items;
	resource.resource = otlp_stream_content(&writer->resource);
	resource.scope_profiles = &profiles;
	request.n_resource_profiles = writer->profiles.count != 0;
	request.resource_profiles = (Otlp__ResourceProfiles *[]){ &resource };
	otlp_append(writer->out, &request.base);
	vec_for_each(profile, &writer->profiles)
		free(profile->data);
	writer->profiles.count = 0;
	otlp_stream_free(&writer->resource);
}

static struct writer start(FILE *out, const struct profile *profile, struct server_limits limits,
			   uint64_t start_unix_ns)
{
	return (struct writer){ out, profile, limits, otlp_dictionary_new(profile, limits),
				start_unix_ns };
}

static void finish(struct writer *writer)
{
	Otlp__Request request = OTLP__REQUEST__INIT;

	request.dictionary = otlp_dictionary_content(writer->dictionary);
	otlp_append(writer->out, &request.base);
	otlp_dictionary_free(writer->dictionary);
	free(writer->profiles.items);
}

/* Dated by its end, which unlike its start is inside the profile's time. */
static struct row row_of_request(const struct writer *writer, const struct incident *request)
{
	uint64_t last_unix_ns = writer->start_unix_ns + excess_u64(writer->profile->duration_ns, 1);

	return (struct row){
		{ { request->culprit.node, request->culprit.cause, request->labels.endpoint },
		  request->duration_ns },
		.trace_id = request->trace_id,
		.time_unix_ns = max_u64(
			min_u64(request->start_unix_ns + request->duration_ns, last_unix_ns),
			writer->start_unix_ns),
	};
}

static uint64_t amount_of(const struct sample *sample, enum measure measure)
{
	switch (measure) {
	case MEASURE_CPU:
		return state_is_on_cpu(sample->key.state) ? sample->time_ns : 0;
	case MEASURE_LIVE_BYTES:
		return sample->bytes[MEMORY_LIVE];
	case MEASURE_ALLOCATED_BYTES:
		return sample->bytes[MEMORY_ALLOCATED];
	case MEASURE_PEAK_BYTES:
		return sample->bytes[MEMORY_PEAK];
	case MEASURE_CALLS:
		return sample->call_cnt;
	default:
		return sample->time_ns;
	}
}

/* As in pprof's file, both clocks are there. An import has only the one that it has. */
static bool has_measure(const struct profile *profile, const struct view *view,
			enum measure measure)
{
	if (profile->counts_bytes)
		return !strcmp(measures[measure].unit, "bytes");
	if (profile->counts_samples)
		return measure == MEASURE_SAMPLES;
	if (measure == MEASURE_CPU)
		return profile_knows_cpu_time(profile);
	if (measure == MEASURE_CALLS)
		return profile_has_counts(profile);
	return profile->clocks != CLOCKS_CPU_ONLY &&
	       measure == (view->clock == VIEW_CLOCK_TASK	? MEASURE_TASK
			   : profile->clocks == CLOCKS_UNSTATED ? MEASURE_TIME
								: MEASURE_WALL);
}

static void describe_process(struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct process *process = profile_process(profile, index);

	open_stream(&writer->resource);
	add_label(writer, "service_name",
		  profile_label(profile, index, "service_name")
			  ?: profile_label(profile, index, LABEL_SERVICE) ?: "unknown_service");
	if (process->key.pid)
		add_resource_attribute(writer, "process.pid", NULL, process->key.pid);
	add_label(writer, "process.command_line", profile_string(profile, process->command));
	add_label(writer, "python_version", profile_string(profile, process->python));
	table_for_each(const struct label, label, &profile->labels) {
		const char *name = profile_string(profile, label->key.name);

		if (label->key.process == index && strcmp(name, LABEL_SERVICE) != 0 &&
		    strcmp(name, "service_name") != 0)
			add_label(writer, name, profile_string(profile, label->value));
	}
}

typedef VEC(const struct sample *) sample_list;

static void add_samples(struct writer *writer, const struct view *view, const sample_list *samples,
			enum measure measure)
{
	vec_for_each(at, samples) {
		const struct sample_key *key = &(*at)->key;
		struct row row = { { { key->node, key->state, key->labels.endpoint },
				     amount_of(*at, measure) },
				   profile_thread(writer->profile, key->thread),
				   key->labels.peer };

		if (row.stack.amount &&
		    (measure == MEASURE_CALLS || view_has_state(view, key->state)))
			add_row(writer, measure, row);
	}
	end_profile(writer, measure);
}

static void add_traced_events(struct writer *writer, const struct view *view, uint32_t process)
{
	const struct profile *profile = writer->profile;
	const incident_list *lists[] = { &profile->slow_requests, &profile->incidents };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		vec_for_each(event, lists[i]) {
			struct row row = row_of_request(writer, event);

			row.thread = profile_thread(profile, event->thread);
			if (event->trace_id && row.thread->key.process == process &&
			    view_has_thread(view, profile, event->thread))
				add_row(writer, MEASURE_REQUESTS, row);
		}
	}
	end_profile(writer, MEASURE_REQUESTS);
}

void otlp_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct writer writer = start(out, profile, SERVER_NO_LIMITS, profile->start_unix_ns);
	sample_list *samples = alloc_zeroed(profile->processes.count, sizeof(*samples));
	struct view shown = *view;

	/* Otherwise a file made for the CPU clock would pass CPU time off as wall time. */
	if (profile->clocks == CLOCKS_BOTH && shown.clock == VIEW_CLOCK_CPU)
		shown.clock = VIEW_CLOCK_WALL;
	table_for_each(const struct sample, sample, &profile->samples) {
		if (view_has_thread(view, profile, sample->key.thread))
			vec_push(&samples[profile_thread(profile, sample->key.thread)->key.process],
				 sample);
	}
	for (uint32_t process = 0; process < profile->processes.count; process++) {
		describe_process(&writer, process);
		for (enum measure measure = 0; measure < MEASURE_REQUESTS; measure++) {
			if (has_measure(profile, view, measure))
				add_samples(&writer, &shown, &samples[process], measure);
		}
		add_traced_events(&writer, view, process);
		end_resource(&writer);
		free(samples[process].items);
	}
	finish(&writer);
	free(samples);
}

/* Whether it would fit even with a deepest stack, all of whose names are new and longest. */
static bool has_room(struct writer *writer)
{
	const struct server_limits *limits = &writer->limits;
	size_t frame_bytes = MAX_FRAME_ENTRY_BYTES +
			     (writer->profile->mappings.count ? 3 : 2) * limits->max_name_bytes;

	if (!writer->sample_cnt)
		return true;
	return writer->sample_cnt < limits->max_sample_cnt &&
	       otlp_dictionary_content(writer->dictionary).len +
			       otlp_stream_content(&writer->samples).len +
			       (limits->max_depth + 1) * frame_bytes <=
		       limits->max_bytes;
}

static void describe_part(struct writer *writer, const struct server_part *part)
{
	open_stream(&writer->resource);
	for (size_t i = 0; i < part->label_cnt; i++)
		add_label(writer, part->labels[i].name, part->labels[i].value);
}

size_t otlp_write_part(FILE *out, const struct profile *profile, const struct server_part *part)
{
	struct writer writer = start(out, profile, SERVER_LIMITS, part->start_unix_ns);
	size_t written_cnt = 0;

	describe_part(&writer, part);
	while (written_cnt < part->stack_cnt && has_room(&writer))
		add_row(&writer, (enum measure)part->measure,
			(struct row){ part->stacks[written_cnt++] });
	end_profile(&writer, (enum measure)part->measure);
	end_resource(&writer);
	finish(&writer);
	return written_cnt;
}

void otlp_write_requests(FILE *out, const struct profile *profile, const struct server_part *part,
			 const incident_list *requests)
{
	struct writer writer = start(out, profile, SERVER_LIMITS, part->start_unix_ns);

	describe_part(&writer, part);
	for (size_t i = 0; i < requests->count && has_room(&writer); i++)
		add_row(&writer, MEASURE_REQUESTS, row_of_request(&writer, &requests->items[i]));
	end_profile(&writer, MEASURE_REQUESTS);
	end_resource(&writer);
	finish(&writer);
}
