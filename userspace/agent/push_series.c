#include "agent/push_series.h"

#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define MAX_NAME_BYTES 1024
#define MAX_VALUE_BYTES 2048
#define SERVICE_UNNAMED "python"
#define SERVICE_NOT_PYTHON "other-programs"

struct candidate {
	struct push_labels key;
	uint64_t cpu_ns;
	bool is_merged;
};

struct series_endpoint {
	struct series_endpoint_key {
		uint32_t series;
		uint32_t endpoint;
	} key;
	uint64_t time_ns;
};

struct sorter {
	const struct profile *profile;
	const char *host;
	struct push_series_set set;
	struct table user_names; /* of labels, as the profile's strings */
	struct table candidates;
	uint32_t *candidate_of_process;
};

static bool is_python(const struct profile *profile, uint32_t process)
{
	return profile_process(profile, process)->key.pid;
}

/* Names that start with __ are the server's, and `state` is the samples'. */
static char *valid_name(const char *raw)
{
	char *plain = alloc_string(raw);

	for (char *at = plain; *at; at++) {
		if (!isascii(*at) || !isalnum(*at))
			*at = '_';
	}

	bool is_reserved = !*plain || isdigit(*plain) || text_starts_with(plain, "__") ||
			   !strcmp(plain, "state");
	char *name = alloc_format("%s%s", is_reserved ? "label_" : "", plain);

	name[strnlen(name, MAX_NAME_BYTES)] = '\0';
	free(plain);
	return name;
}

static char *valid_value(const char *raw)
{
	char *value = text_printable(raw);
	size_t size = strnlen(value, MAX_VALUE_BYTES);

	while (text_is_inside_character(value + size))
		size--;
	value[size] = '\0';
	return value;
}

/* The first of a name wins. */
static void add_label(struct sorter *sorter, struct push_labels *labels, const char *raw_name,
		      const char *raw_value)
{
	if (!raw_value || !*raw_value)
		return;

	char *name = valid_name(raw_name), *value = valid_value(raw_value);
	struct push_label label = { string_pool_intern(&sorter->set.strings, name),
				    string_pool_intern(&sorter->set.strings, value) };
	size_t at = 0;

	while (at < PUSH_MAX_LABELS && labels->items[at].name &&
	       labels->items[at].name != label.name)
		at++;
	if (at == PUSH_MAX_LABELS)
		sorter->set.has_cut_labels = true;
	else if (!labels->items[at].name)
		labels->items[at] = label;
	free(value);
	free(name);
}

static bool is_from_user(const char *name)
{
	static const char *const own[] = { LABEL_CGROUP,  LABEL_CONTAINER, LABEL_POD,
					   LABEL_POD_UID, LABEL_NAMESPACE, LABEL_SERVICE };

	for (size_t i = 0; i < ARRAY_LEN(own); i++) {
		if (!strcmp(name, own[i]))
			return false;
	}
	return true;
}

static const char *service_of(const struct profile *profile, uint32_t process, bool is_merged)
{
	/* Under their own names they would add to what their own profilers push. */
	if (!is_python(profile, process))
		return SERVICE_NOT_PYTHON;
	if (is_merged)
		return PUSH_SERVICE_MERGED;
	return profile_label(profile, process, "service_name")
		       ?: profile_label(profile, process, LABEL_SERVICE);
}

/*
 * Left out are the cgroup, which is new for each login and each job of systemd's, and the ids
 * that say little more than a pod's name. A merged series has only the agent's own labels.
 */
static struct push_labels labels_of(struct sorter *sorter, uint32_t process, bool is_merged)
{
	const struct profile *profile = sorter->profile;
	const char *pod = profile_label(profile, process, LABEL_POD);
	struct push_labels labels = {};

	add_label(sorter, &labels, "service_name", service_of(profile, process, is_merged));
	add_label(sorter, &labels, "service_name", SERVICE_UNNAMED);
	/* The server takes two profiles with the same labels and time for copies of one. */
	add_label(sorter, &labels, "host", profile_label(profile, process, "host") ?: sorter->host);
	if (!is_merged && is_python(profile, process))
		add_label(sorter, &labels, "python_version",
			  profile_string(profile, profile_process(profile, process)->python));
	if (!is_merged) {
		add_label(sorter, &labels, LABEL_NAMESPACE,
			  profile_label(profile, process, LABEL_NAMESPACE));
		add_label(sorter, &labels, pod ? LABEL_POD : LABEL_CONTAINER,
			  pod ?: profile_label(profile, process, LABEL_CONTAINER));
	}
	/* A collector finds the pod's other attributes by these. */
	if (!is_merged && sorter->set.format == PUSH_OTLP) {
		add_label(sorter, &labels, LABEL_CONTAINER,
			  profile_label(profile, process, LABEL_CONTAINER));
		add_label(sorter, &labels, LABEL_POD_UID,
			  profile_label(profile, process, LABEL_POD_UID));
	}
	table_for_each(const uint32_t, index, &sorter->user_names) {
		const char *name = profile_string(profile, *index);

		add_label(sorter, &labels, name, profile_label(profile, process, name));
	}
	return labels;
}

static int compare_label_names(const void *a, const void *b)
{
	/* Downwards, which leaves the unused ones last. */
	return compare_numbers(((const struct push_label *)b)->name,
			       ((const struct push_label *)a)->name);
}

static struct push_labels key_of(struct sorter *sorter, uint32_t process, bool is_merged)
{
	struct push_labels labels = labels_of(sorter, process, is_merged);

	qsort(labels.items, PUSH_MAX_LABELS, sizeof(labels.items[0]), compare_label_names);
	return labels;
}

static const struct table *samples_of(const struct profile *profile)
{
	return profile->has_tasks ? &profile->task_samples : &profile->samples;
}

static void find_candidates(struct sorter *sorter)
{
	const struct profile *profile = sorter->profile;

	for (uint32_t process = 0; process < profile->processes.count; process++) {
		struct push_labels key = key_of(sorter, process, false);

		sorter->candidate_of_process[process] = table_intern(&sorter->candidates, &key);
	}
	table_for_each(const struct sample, sample, samples_of(profile)) {
		uint32_t process = profile_thread(profile, sample->key.thread)->key.process;
		struct candidate *candidate =
			table_at(&sorter->candidates, sorter->candidate_of_process[process]);

		if (state_is_on_cpu(sample->key.state))
			candidate->cpu_ns += sample->time_ns;
	}
}

static int compare_cpu_times(const void *a, const void *b)
{
	const struct candidate *first = *(struct candidate *const *)a;
	const struct candidate *second = *(struct candidate *const *)b;

	return compare_numbers(second->cpu_ns, first->cpu_ns) ?: compare_numbers(first, second);
}

/* A target chooses its service's name, so their number needs a bound. */
static void merge_idlest(struct sorter *sorter)
{
	VEC(struct candidate *) order = {};

	table_for_each(struct candidate, candidate, &sorter->candidates)
		vec_push(&order, candidate);
	vec_sort(&order, compare_cpu_times);
	for (size_t i = PUSH_MAX_SERIES; i < order.count; i++) {
		order.items[i]->is_merged = true;
		sorter->set.merged_cnt++;
	}
	free(order.items);
}

static uint32_t add_series(struct sorter *sorter, uint32_t process)
{
	const struct candidate *candidate =
		table_at(&sorter->candidates, sorter->candidate_of_process[process]);
	struct push_labels key =
		candidate->is_merged ? key_of(sorter, process, true) : candidate->key;
	uint32_t index = table_intern(&sorter->set.series, &key);
	struct push_series *series = table_at(&sorter->set.series, index);

	for (int measure = 0; measure < SERVER_MEASURE_CNT; measure++)
		series->stacks[measure] = TABLE_OF(struct server_stack);
	return index;
}

static void add_amount(struct table *stacks, const struct server_stack_key *key, uint64_t amount)
{
	if (amount)
		((struct server_stack *)table_upsert(stacks, key))->amount += amount;
}

static int compare_endpoint_times(const void *a, const void *b)
{
	const struct series_endpoint *first = a, *second = b;

	return compare_numbers(second->time_ns, first->time_ns)
		       ?: memcmp(&first->key, &second->key, sizeof(first->key));
}

/* Returns a set of struct series_endpoint_key. */
static struct table find_busiest_endpoints(const struct profile *profile,
					   const uint32_t *series_of_process)
{
	struct table all = TABLE_OF(struct series_endpoint);
	struct table busiest = SET_OF(struct series_endpoint_key);

	table_for_each(const struct sample, sample, samples_of(profile)) {
		struct series_endpoint_key key = {
			series_of_process[profile_thread(profile, sample->key.thread)->key.process],
			sample->key.labels.endpoint
		};

		if (key.endpoint && sample->key.state != STATE_AWAITING)
			((struct series_endpoint *)table_upsert(&all, &key))->time_ns +=
				sample->time_ns;
	}
	if (all.count)
		qsort(all.entries, all.count, all.entry_sz, compare_endpoint_times);
	for (uint32_t i = 0; i < all.count && i < PUSH_MAX_ENDPOINTS; i++)
		table_intern(&busiest, table_at(&all, i));
	table_clear(&all);
	return busiest;
}

static void add_samples(struct sorter *sorter, const struct table *samples,
			const struct table *busiest, const uint32_t *series_of_process)
{
	const struct profile *profile = sorter->profile;

	table_for_each(const struct sample, sample, samples) {
		uint32_t process = profile_thread(profile, sample->key.thread)->key.process;
		struct push_series *series =
			table_at(&sorter->set.series, series_of_process[process]);
		struct server_stack_key key = { sample->key.node, sample->key.state,
						sample->key.labels.endpoint };

		/* One from --label is the series' own. */
		if (key.endpoint && profile_label(profile, process, "endpoint"))
			key.endpoint = 0;
		if (key.endpoint &&
		    !table_find(busiest, &(struct series_endpoint_key){ series_of_process[process],
									key.endpoint }))
			key.endpoint = SERVER_OTHER_ENDPOINTS;
		/* Suspended tasks overlap, so their time is on neither clock. */
		if (sample->key.state == STATE_AWAITING)
			continue;
		if (state_is_on_cpu(sample->key.state))
			add_amount(&series->stacks[SERVER_CPU], &key, sample->time_ns);
		if (is_python(profile, process))
			add_amount(&series->stacks[SERVER_WALL], &key, sample->time_ns);
		add_amount(&series->stacks[SERVER_LIVE_BYTES], &key, sample->bytes[MEMORY_LIVE]);
		add_amount(&series->stacks[SERVER_ALLOCATED_BYTES], &key,
			   sample->bytes[MEMORY_ALLOCATED]);
	}
}

struct push_series_set push_series_sort(const struct profile *profile, const char *host,
					enum push_format format)
{
	uint32_t *series_of_process = alloc_zeroed(profile->processes.count, sizeof(uint32_t));
	struct sorter sorter = {
		.profile = profile,
		.host = host,
		.set.format = format,
		.set.series = TABLE_OF(struct push_series),
		.set.series_of_process = series_of_process,
		.user_names = SET_OF(uint32_t),
		.candidates = TABLE_OF(struct candidate),
		.candidate_of_process = alloc_zeroed(profile->processes.count, sizeof(uint32_t)),
	};

	string_pool_init(&sorter.set.strings);
	table_for_each(const struct label, label, &profile->labels) {
		if (is_from_user(profile_string(profile, label->key.name)))
			table_intern(&sorter.user_names, &label->key.name);
	}
	find_candidates(&sorter);
	merge_idlest(&sorter);
	for (uint32_t process = 0; process < profile->processes.count; process++)
		series_of_process[process] = add_series(&sorter, process);

	struct table busiest = find_busiest_endpoints(profile, series_of_process);

	add_samples(&sorter, samples_of(profile), &busiest, series_of_process);
	add_samples(&sorter, &profile->allocations, &busiest, series_of_process);
	table_clear(&busiest);
	table_clear(&sorter.candidates);
	table_clear(&sorter.user_names);
	free(sorter.candidate_of_process);
	return sorter.set;
}

void push_series_free(struct push_series_set *set)
{
	table_for_each(struct push_series, series, &set->series) {
		for (int measure = 0; measure < SERVER_MEASURE_CNT; measure++)
			table_clear(&series->stacks[measure]);
	}
	table_clear(&set->series);
	string_pool_free(&set->strings);
	free(set->series_of_process);
}

size_t push_series_list_labels(const struct push_series_set *set, const struct push_series *series,
			       struct server_label out[PUSH_MAX_LABELS])
{
	size_t count = 0;

	for (const struct push_label *label = series->key.items;
	     count < PUSH_MAX_LABELS && label->name; label++)
		out[count++] = (struct server_label){ string_pool_at(&set->strings, label->name),
						      string_pool_at(&set->strings, label->value) };
	return count;
}
