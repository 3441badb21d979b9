#include "agent/push_request.h"

#include "push.pb-c.h"
#include "util/duration.h"

#include <string.h>
#include <xxhash.h>

/* The time of a long interval is brought this near to its end, or it would be too old to send. */
#define MAX_BACKDATING_NS (600 * NS_PER_S)
#define REQUEST_LABEL_CNT 2

/* The server's burst is 2 MiB before compression, and labels count towards it. */
static const struct pprof_limits limits = {
	.max_bytes = 1900000,
	.max_sample_cnt = 16000,
	.max_depth = 1000,
	.max_name_bytes = 450,
};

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

static void emit(const struct encoder *encoder, const struct push_labels *key,
		 const struct pprof_part *part, ProtobufCBinaryData pprof)
{
	static const char *const names[PPROF_PART_KIND_CNT] = { "process_cpu", "wall", "memory",
								"memory" };
	const struct string_pool *strings = &encoder->set->strings;
	Push__Label labels[REQUEST_LABEL_CNT + PUSH_MAX_LABELS] = {
		make_label("__name__", names[part->kind]),
		make_label("__delta__", "false"), /* it is not a running total */
	};
	Push__Label *list[ARRAY_LEN(labels)];
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;

	series.n_labels = REQUEST_LABEL_CNT;
	for (size_t i = 0; i < PUSH_MAX_LABELS && key->items[i].name; i++)
		labels[series.n_labels++] =
			make_label(string_pool_at(strings, key->items[i].name),
				   string_pool_at(strings, key->items[i].value));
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

static void encode_kind(const struct encoder *encoder, const struct push_series *series,
			enum pprof_part_kind kind)
{
	const struct profile *profile = encoder->profile;
	const struct table *stacks = &series->stacks[kind];
	struct pprof_part part = {
		.kind = kind,
		.start_unix_ns = profile->start_unix_ns +
				 excess_u64(profile->duration_ns, MAX_BACKDATING_NS),
		.stacks = stacks->entries,
		.stack_cnt = stacks->count,
	};

	while (part.stack_cnt) {
		char *bytes = NULL;
		size_t size = 0;
		FILE *out = open_memstream(&bytes, &size);

		/* Only a lack of memory fails it. */
		if (!out)
			abort();

		size_t written_cnt = pprof_write_part(out, profile, &part, &limits);

		if (fclose(out))
			abort();
		emit(encoder, &series->key, &part, (ProtobufCBinaryData){ size, (uint8_t *)bytes });
		free(bytes);
		part.stacks += written_cnt;
		part.stack_cnt -= written_cnt;
		/* Within one millisecond, the server would take the parts for copies of one. */
		part.start_unix_ns += NS_PER_MS;
	}
}

void push_request_encode(const struct profile *profile, const struct push_series_set *set,
			 push_request_sink *sink, void *context)
{
	struct encoder encoder = { profile, set, sink, context };

	table_for_each(const struct push_series, series, &set->series) {
		for (enum pprof_part_kind kind = 0; kind < PPROF_PART_KIND_CNT; kind++)
			encode_kind(&encoder, series, kind);
	}
}
