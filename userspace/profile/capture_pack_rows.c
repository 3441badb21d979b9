#include "profile/capture_pack_rows.h"

#include "profile/capture_schema.h"

#define EVENT_KIND_CNT 8

struct packer {
	struct blocks *blocks;
	const struct profile *profile;
	struct string_pool *more_strings;
	struct table label_sets; /* of struct row_labels */
};

/* Rows that are being filled. */
struct filling {
	const struct row_spec *spec;
	Pvp__Rows *rows;
	size_t count;
	uint64_t last_start_ns;
};

static struct filling begin_rows(struct packer *packer, const struct row_spec *spec, size_t count)
{
	struct blocks *blocks = packer->blocks;
	Pvp__Rows rows = PVP__ROWS__INIT;

	make_list(blocks, &rows, thread, count);
	make_list(blocks, &rows, node, count);
	make_list(blocks, &rows, state, count);
	make_list(blocks, &rows, label_set, count);
	if (spec->event_kind) {
		rows.kind = bytes_of(spec->event_kind);
		make_list(blocks, &rows, start_step_ns, count);
		make_list(blocks, &rows, duration_ns, count);
	}
	make_list(blocks, &rows, values, spec->value_cnt);
	for (size_t i = 0; i < spec->value_cnt; i++) {
		Pvp__Values values = PVP__VALUES__INIT;

		values.name = bytes_of(spec->values[i].name);
		values.unit = spec->values[i].unit;
		values.combining = spec->values[i].combining;
		rows.values[i] = keep(blocks, &values, sizeof(values));
	}
	return (struct filling){ spec, keep(blocks, &rows, sizeof(rows)) };
}

/* `source` is the model's struct, which has the values. */
static void add_row(struct packer *packer, struct filling *filling, struct row row,
		    const void *source)
{
	Pvp__Rows *rows = filling->rows;
	size_t at = filling->count++;

	rows->thread[at] = row.thread;
	rows->node[at] = row.node;
	rows->state[at] = state_to_file(row.state);
	rows->label_set[at] = table_intern(&packer->label_sets, &row.labels);
	if (filling->spec->event_kind) {
		rows->start_step_ns[at] = (int64_t)(row.start_ns - filling->last_start_ns);
		rows->duration_ns[at] = row.duration_ns;
		filling->last_start_ns = row.start_ns;
	}
	for (size_t i = 0; i < filling->spec->value_cnt; i++) {
		uint64_t value =
			*(const uint64_t *)((const char *)source + filling->spec->values[i].offset);

		if (!value)
			continue;
		if (!rows->values[i]->n_value)
			make_list(packer->blocks, rows->values[i], value, rows->n_thread);
		rows->values[i]->value[at] = value;
	}
}

/* Leaves out the columns that hold only zeros. */
static Pvp__Rows *end_rows(const struct filling *filling)
{
	Pvp__Rows *rows = filling->rows;

	rows->n_values = 0;
	for (size_t i = 0; i < filling->spec->value_cnt; i++) {
		if (rows->values[i]->n_value)
			rows->values[rows->n_values++] = rows->values[i];
	}
	while (rows->n_label_set && !rows->label_set[rows->n_label_set - 1])
		rows->n_label_set--;
	rows->n_label_set = rows->n_label_set ? filling->count : 0;
	return rows;
}

static Pvp__Rows *pack_samples(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	size_t by_task_cnt = profile->has_tasks ? profile->task_samples.count : 0;
	struct filling filling =
		begin_rows(packer, &sample_spec, profile->samples.count + by_task_cnt);

	table_for_each(const struct sample, sample, &profile->samples)
		add_row(packer, &filling, row_of_sample(sample, false), sample);
	for (size_t i = 0; i < by_task_cnt; i++) {
		const struct sample *sample = table_at(&profile->task_samples, i);

		add_row(packer, &filling, row_of_sample(sample, true), sample);
	}
	return end_rows(&filling);
}

static Pvp__Rows *pack_allocations(struct packer *packer)
{
	const struct table *allocations = &packer->profile->allocations;
	struct filling filling = begin_rows(packer, &allocation_spec, allocations->count);

	table_for_each(const struct sample, sample, allocations)
		add_row(packer, &filling, row_of_sample(sample, false), sample);
	return end_rows(&filling);
}

static Pvp__Rows *pack_timeline(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	struct filling filling = begin_rows(packer, &segment_spec, profile->timeline.count);

	vec_for_each(segment, &profile->timeline)
		add_row(packer, &filling, row_of_segment(segment), segment);
	return end_rows(&filling);
}

static Pvp__Rows *pack_incidents(struct packer *packer, const struct row_spec *spec,
				 const incident_list *incidents)
{
	struct filling filling = begin_rows(packer, spec, incidents->count);

	vec_for_each(incident, incidents)
		add_row(packer, &filling, row_of_incident(incident, packer->profile->start_unix_ns),
			incident);
	return end_rows(&filling);
}

static Pvp__Rows *pack_request_buckets(struct packer *packer)
{
	const struct table *buckets = &packer->profile->request_buckets;
	struct filling filling = begin_rows(packer, &bucket_spec, buckets->count);

	table_for_each(const struct request_bucket, bucket, buckets)
		add_row(packer, &filling, row_of_bucket(bucket), bucket);
	return end_rows(&filling);
}

static Pvp__Rows *pack_memory(struct packer *packer, const struct row_spec *spec,
			      const memory_event_list *events)
{
	const struct profile *profile = packer->profile;
	struct filling filling = begin_rows(packer, spec, events->count);
	uint32_t *threads = alloc_zeroed(profile->processes.count, sizeof(*threads));

	for (uint32_t i = profile->threads.count; i--;)
		threads[profile_thread(profile, i)->key.process] = i;
	vec_for_each(event, events)
		add_row(packer, &filling,
			row_of_memory(event, threads[event->process], profile->start_unix_ns),
			event);
	free(threads);
	return end_rows(&filling);
}

static uint32_t add_key(struct packer *packer, Pvp__LabelSets *sets, const struct label_spec *spec)
{
	Pvp__LabelKey key = PVP__LABEL_KEY__INIT;

	for (uint32_t i = 0; i < sets->n_keys; i++) {
		if (sets->keys[i]->name.data == (const uint8_t *)spec->name)
			return i;
	}
	key.name = bytes_of(spec->name);
	key.type = spec->type;
	key.is_essential = spec->is_essential;
	sets->keys[sets->n_keys] = keep(packer->blocks, &key, sizeof(key));
	return sets->n_keys++;
}

/* An incident always has a rule, and names its trigger even where that is the enum's first. */
static bool has_label(const struct row_labels *labels, enum row_label label)
{
	return labels->of[label] || (label == ROW_TRIGGER && labels->of[ROW_RULE]);
}

static Pvp__LabelSets *pack_label_sets(struct packer *packer)
{
	Pvp__LabelSets sets = PVP__LABEL_SETS__INIT;
	size_t set_cnt = packer->label_sets.count - 1;

	make_list(packer->blocks, &sets, size, set_cnt);
	make_list(packer->blocks, &sets, key, set_cnt * ROW_LABEL_CNT);
	make_list(packer->blocks, &sets, value, set_cnt * ROW_LABEL_CNT);
	make_list(packer->blocks, &sets, keys, ROW_LABEL_CNT);
	sets.n_key = sets.n_value = sets.n_keys = 0;
	for (size_t i = 0; i < set_cnt; i++) {
		const struct row_labels *labels = table_at(&packer->label_sets, i + 1);

		for (int label = 0; label < ROW_LABEL_CNT; label++) {
			const struct label_spec *spec = &label_specs[label];
			uint32_t value = labels->of[label];

			if (!has_label(labels, label))
				continue;
			sets.size[i]++;
			sets.key[sets.n_key++] = add_key(packer, &sets, spec);
			sets.value[sets.n_value++] =
				spec->words ? add_file_string(packer->profile, packer->more_strings,
							      spec->words[value])
					    : value;
		}
	}
	return keep(packer->blocks, &sets, sizeof(sets));
}

void capture_pack_rows(struct blocks *blocks, const struct profile *profile,
		       struct string_pool *more_strings, Pvp__Capture *out)
{
	struct packer packer = { blocks, profile, more_strings, SET_OF(struct row_labels) };

	table_intern(&packer.label_sets, &(struct row_labels){ 0 });
	out->sample_rows = pack_samples(&packer);
	out->events = take(blocks, EVENT_KIND_CNT, sizeof(void *));
	if (profile->timeline.count)
		out->events[out->n_events++] = pack_timeline(&packer);
	if (profile->incidents.count)
		out->events[out->n_events++] =
			pack_incidents(&packer, &incident_spec, &profile->incidents);
	if (profile->suppressed_firings.count)
		out->events[out->n_events++] =
			pack_incidents(&packer, &suppressed_spec, &profile->suppressed_firings);
	if (profile->request_buckets.count)
		out->events[out->n_events++] = pack_request_buckets(&packer);
	if (profile->slow_requests.count)
		out->events[out->n_events++] =
			pack_incidents(&packer, &slow_request_spec, &profile->slow_requests);
	if (profile->memory_readings.count)
		out->events[out->n_events++] =
			pack_memory(&packer, &reading_spec, &profile->memory_readings);
	if (profile->heap_types.count)
		out->events[out->n_events++] =
			pack_memory(&packer, &heap_type_spec, &profile->heap_types);
	if (profile->allocations.count)
		out->events[out->n_events++] = pack_allocations(&packer);
	out->label_sets = pack_label_sets(&packer);
	table_clear(&packer.label_sets);
}
