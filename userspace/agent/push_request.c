#include "agent/push_request.h"

#include "formats/otlp.h"
#include "formats/pprof.h"
#include "push.pb-c.h"
#include "util/duration.h"
#include "util/gzip.h"

#include <string.h>
#include <xxhash.h>

/* The time of a long interval is brought this near to its end, or it would be too old to send. */
#define MAX_BACKDATING_NS (600 * NS_PER_S)
#define REQUEST_LABEL_CNT 2

struct encoder {
	const struct profile *profile;
	const struct push_series_set *set;
	push_request_sink *sink;
	void *context;
};

static Push__Label make_label(const char *name, const char *value)
{
	Push__Label label = PUSH__LABEL__INIT;

	label.name = (char *)name;
	label.value = (char *)value;
	return label;
}

/* Of version 8, whose bits are the maker's to choose. */
static char *make_uuid(const Push__Series *series)
{
	uint64_t seed = 0;

	for (size_t i = 0; i < series->n_labels; i++) {
		const char *value = series->labels[i]->value ?: "";

		seed = XXH3_64bits_withSeed(value, strlen(value), seed);
	}

	XXH128_hash_t hash =
		XXH3_128bits_withSeed(series->sample->pprof.data, series->sample->pprof.len, seed);
	unsigned long long high = hash.high64, low = hash.low64;

	return alloc_format("%08llx-%04llx-8%03llx-8%03llx-%012llx", high >> 32,
			    (high >> 16) & 0xffff, high & 0xfff, low >> 52, low & 0xffffffffffff);
}

static void emit_for_pyroscope(const struct encoder *encoder, const struct server_part *part,
			       ProtobufCBinaryData pprof)
{
	static const char *const names[SERVER_MEASURE_CNT] = { "process_cpu", "wall", "memory",
							       "memory" };
	Push__Label labels[REQUEST_LABEL_CNT + PUSH_MAX_LABELS] = {
		make_label("__name__", names[part->measure]),
		make_label("__delta__", "false"), /* it is not a running total */
	};
	Push__Label *list[ARRAY_LEN(labels)];
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;

	series.n_labels = REQUEST_LABEL_CNT;
	for (size_t i = 0; i < part->label_cnt; i++)
		labels[series.n_labels++] = make_label(part->labels[i].name, part->labels[i].value);
	for (size_t i = 0; i < series.n_labels; i++)
		list[i] = &labels[i];
	series.labels = list;
	series.sample = &sample;
	sample.pprof = pprof;
	sample.uuid = make_uuid(&series);
	request.series = &series;

	uint8_t *bytes = alloc_resize(NULL, push__request__get_packed_size(&request), 1);

	encoder->sink(encoder->context, part->start_unix_ns, bytes,
		      push__request__pack(&request, bytes));
	free(sample.uuid);
}

static void emit_compressed(const struct encoder *encoder, uint64_t time_unix_ns,
			    ProtobufCBinaryData request)
{
	char *bytes;
	size_t size;
	FILE *out = alloc_stream(&bytes, &size);
	struct gzip *gzip = gzip_start(out);

	gzip_write(gzip, request.data, request.len);
	gzip_finish(gzip);
	fclose(out);
	encoder->sink(encoder->context, time_unix_ns, alloc_copy(bytes, size), size);
	free(bytes);
}

static void encode_measure(const struct encoder *encoder, struct server_part part)
{
	bool is_otlp = encoder->set->format == PUSH_OTLP;

	while (part.stack_cnt) {
		char *bytes;
		size_t size;
		FILE *out = alloc_stream(&bytes, &size);
		size_t written_cnt = (is_otlp ? otlp_write_part
					      : pprof_write_part)(out, encoder->profile, &part);

		fclose(out);

		ProtobufCBinaryData written = { size, (uint8_t *)bytes };

		if (is_otlp)
			emit_compressed(encoder, part.start_unix_ns, written);
		else
			emit_for_pyroscope(encoder, &part, written);
		free(bytes);
		part.stacks += written_cnt;
		part.stack_cnt -= written_cnt;
		/* Within one millisecond, the server would take the parts for copies of one. */
		part.start_unix_ns += NS_PER_MS;
	}
}

static void encode_traced_requests(const struct encoder *encoder, const struct server_part *part,
				   uint32_t series)
{
	const struct profile *profile = encoder->profile;
	incident_list requests = { 0 };

	vec_for_each(request, &profile->slow_requests) {
		uint32_t process = profile_thread(profile, request->thread)->key.process;

		if (request->trace_id && encoder->set->series_of_process[process] == series)
			vec_push(&requests, *request);
	}
	if (!requests.count)
		return;

	char *bytes;
	size_t size;
	FILE *out = alloc_stream(&bytes, &size);

	otlp_write_requests(out, profile, part, &requests);
	fclose(out);
	emit_compressed(encoder, part->start_unix_ns,
			(ProtobufCBinaryData){ size, (uint8_t *)bytes });
	free(bytes);
	free(requests.items);
}

void push_request_encode(const struct profile *profile, const struct push_series_set *set,
			 push_request_sink *sink, void *context)
{
	struct encoder encoder = { profile, set, sink, context };

	for (uint32_t index = 0; index < set->series.count; index++) {
		const struct push_series *series = table_at(&set->series, index);
		struct server_label labels[PUSH_MAX_LABELS];
		struct server_part part = {
			.start_unix_ns = profile->start_unix_ns +
					 excess_u64(profile->duration_ns, MAX_BACKDATING_NS),
			.labels = labels,
			.label_cnt = push_series_list_labels(set, series, labels),
		};

		for (; part.measure < SERVER_MEASURE_CNT; part.measure++) {
			part.stacks = series->stacks[part.measure].entries;
			part.stack_cnt = series->stacks[part.measure].count;
			encode_measure(&encoder, part);
		}
		if (set->format == PUSH_OTLP)
			encode_traced_requests(&encoder, &part, index);
	}
}
