#include "agent/totals.h"

#include "agent/metrics.h"
#include "portable.h"

#define LIST_MAX_NAMES 256
#define NAME_OF_THE_REST "<other>"
/* Names come and go over months, and those that are gone must leave room. */
#define FORGET_AFTER_NS (3600 * NS_PER_S)

/* Prometheus's usual ones. */
static const struct {
	const char *label;
	uint64_t duration_ms;
} request_bounds[] = { { "0.005", 5 }, { "0.01", 10 },	{ "0.025", 25 },
		       { "0.05", 50 }, { "0.1", 100 },	{ "0.25", 250 },
		       { "0.5", 500 }, { "1", 1000 },	{ "2.5", 2500 },
		       { "5", 5000 },  { "10", 10000 }, { "+Inf", UINT64_MAX / NS_PER_MS } };

/* Seconds apart, since nanoseconds of 8,192 threads would overflow in 26 days. */
struct long_time {
	uint64_t whole_s;
	uint64_t rest_ns;
};

/* Comes last among the labels, since it ends them where there is no namespace. */
#define NAMESPACE_OF(total) *(total)->namespace ? "namespace" : NULL, (total)->namespace
#define SERVICE_LABELS(total, ...)                                                                 \
	METRIC_LABELS("service", (total)->name, ##__VA_ARGS__, NAMESPACE_OF(total))

struct total {
	char *name;
	char *namespace; /* of a service; empty outside Kubernetes */
	char *endpoint;	 /* of that service; empty in the other lists */
	uint64_t last_seen_ns;
	struct long_time states[STATE_CNT];
	bool knows_pauses;
	struct gc_pauses pauses; /* the longest is of the latest interval */
	uint64_t count;		 /* of losses, or of requests */
	uint64_t request_cnts[ARRAY_LEN(request_bounds)]; /* up to each bound */
	struct long_time request_time;
	struct memory_event memory; /* of its processes at the end of the latest interval */
};

typedef VEC(struct total *) total_list;

struct totals {
	total_list services;
	total_list programs; /* that aren't Python, apart so that they can't crowd services out */
	total_list endpoints;
	total_list losses;
	uint64_t interval_cnt;
	uint64_t recorded_ns;
	uint64_t cpu_sample_cnt;
};

struct totals *totals_new(void)
{
	return alloc_zeroed(1, sizeof(struct totals));
}

static void forget_before(total_list *list, uint64_t oldest_ns)
{
	size_t kept_cnt = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct total *total = list->items[i];

		if (total->last_seen_ns >= oldest_ns) {
			list->items[kept_cnt++] = total;
		} else {
			free(total->name);
			free(total->namespace);
			free(total->endpoint);
			free(total);
		}
	}
	list->count = kept_cnt;
}

void totals_free(struct totals *totals)
{
	total_list *lists[] = { &totals->services, &totals->programs, &totals->endpoints,
				&totals->losses };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		forget_before(lists[i], UINT64_MAX);
		free(lists[i]->items);
	}
	free(totals);
}

/* They are fit for labels. */
struct names {
	const char *name;
	const char *namespace;
	const char *endpoint;
};

static struct total *find(const total_list *list, struct names names)
{
	vec_for_each(total, list) {
		if (!strcmp((*total)->name, names.name) &&
		    !strcmp((*total)->namespace, names.namespace) &&
		    !strcmp((*total)->endpoint, names.endpoint))
			return *total;
	}
	return NULL;
}

static struct total *find_or_add_named(total_list *list, struct names names, uint64_t now_ns)
{
	struct total *total = find(list, names);

	if (!total && list->count >= LIST_MAX_NAMES) {
		/* The services have a bound of their own. */
		names = *names.endpoint
				? (struct names){ names.name, names.namespace, NAME_OF_THE_REST }
				: (struct names){ NAME_OF_THE_REST, "", "" };
		total = find(list, names);
	}
	if (!total) {
		total = alloc_zeroed(1, sizeof(*total));
		total->name = alloc_string(names.name);
		total->namespace = alloc_string(names.namespace);
		total->endpoint = alloc_string(names.endpoint);
		vec_push(list, total);
	}
	total->last_seen_ns = now_ns;
	return total;
}

static struct total *find_or_add(total_list *list, const char *text, const char *namespace_text,
				 uint64_t now_ns)
{
	char *name = metric_label_value(text ?: "");
	char *namespace = metric_label_value(namespace_text ?: "");
	struct total *total =
		find_or_add_named(list, (struct names){ name, namespace, "" }, now_ns);

	free(namespace);
	free(name);
	return total;
}

static struct total *total_of_process(struct totals *totals, const struct profile *profile,
				      uint32_t index, uint64_t now_ns)
{
	const struct process *process = profile_process(profile, index);
	const char *service = profile_label(profile, index, LABEL_SERVICE);

	if (!process->key.pid)
		return find_or_add(&totals->programs, profile_string(profile, process->command),
				   NULL, now_ns);

	struct total *total = find_or_add(&totals->services, service,
					  profile_label(profile, index, LABEL_NAMESPACE), now_ns);

	total->knows_pauses |= process->gc_source >= GC_SOURCE_PROBES_LATE;
	return total;
}

static void add_time(struct long_time *sum, uint64_t time_ns)
{
	sum->whole_s += (sum->rest_ns + time_ns) / NS_PER_S;
	sum->rest_ns = (sum->rest_ns + time_ns) % NS_PER_S;
}

static struct total *total_of_endpoint(struct totals *totals, const struct total *service,
				       const char *text)
{
	char *endpoint = metric_label_value(text);
	struct total *total = find_or_add_named(
		&totals->endpoints, (struct names){ service->name, service->namespace, endpoint },
		service->last_seen_ns);

	free(endpoint);
	return total;
}

static void add_requests(struct total *total, const struct request_bucket *bucket)
{
	total->count += bucket->count;
	add_time(&total->request_time, bucket->time_ns);
	for (size_t i = 0; i < ARRAY_LEN(request_bounds); i++) {
		if (bucket->time_ns / bucket->count <= request_bounds[i].duration_ms * NS_PER_MS)
			total->request_cnts[i] += bucket->count;
	}
}

static void add_memory(struct total *total, const struct memory_event *reading)
{
	total->memory.anonymous_bytes += reading->anonymous_bytes;
	total->memory.file_bytes += reading->file_bytes;
	total->memory.shared_bytes += reading->shared_bytes;
	if (reading->limit_bytes)
		total->memory.limit_bytes =
			min_u64(total->memory.limit_bytes ?: UINT64_MAX, reading->limit_bytes);
}

void totals_add(struct totals *totals, const struct profile *interval, uint64_t now_ns)
{
	struct total **of_process = alloc_zeroed(interval->processes.count, sizeof(void *));

	vec_for_each(total, &totals->services) {
		(*total)->pauses.longest_ns = 0;
		(*total)->memory = (struct memory_event){ 0 };
	}
	for (uint32_t i = 0; i < interval->processes.count; i++)
		of_process[i] = total_of_process(totals, interval, i, now_ns);
	table_for_each(const struct sample, sample, &interval->samples) {
		struct total *total =
			of_process[profile_thread(interval, sample->key.thread)->key.process];

		if (!sample->key.account)
			add_time(&total->states[sample->key.state], sample->time_ns);
		if (sample->key.labels.endpoint)
			add_time(&total_of_endpoint(
					  totals, total,
					  profile_string(interval, sample->key.labels.endpoint))
					  ->states[sample->key.state],
				 sample->time_ns);
		if (state_is_on_cpu(sample->key.state))
			totals->cpu_sample_cnt += sample->sample_cnt;
	}
	table_for_each(const struct request_bucket, bucket, &interval->request_buckets) {
		const struct total *service =
			of_process[profile_thread(interval, bucket->key.thread)->key.process];

		add_requests(total_of_endpoint(totals, service,
					       profile_string(interval, bucket->key.endpoint)),
			     bucket);
	}
	table_for_each(const struct pooled_time, pooled, &interval->pooled) {
		struct total *total =
			of_process[profile_thread(interval, pooled->key.thread)->key.process];

		add_time(&total->states[pooled->key.state], pooled->measured_ns);
	}
	table_for_each(const struct thread, thread, &interval->threads) {
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
			gc_pauses_add(&of_process[thread->key.process]->pauses,
				      &thread->gc_pauses[generation]);
	}
	vec_for_each(reading, &interval->memory_readings) {
		if (reading->at_unix_ns == interval->start_unix_ns + interval->duration_ns)
			add_memory(of_process[reading->process], reading);
	}
	table_for_each(const struct loss, loss, &interval->losses)
		find_or_add(&totals->losses, profile_string(interval, loss->key), NULL, now_ns)
			->count += loss->count;
	totals->interval_cnt++;
	totals->recorded_ns += interval->duration_ns;
	forget_before(&totals->services, excess_u64(now_ns, FORGET_AFTER_NS));
	forget_before(&totals->programs, excess_u64(now_ns, FORGET_AFTER_NS));
	forget_before(&totals->endpoints, excess_u64(now_ns, FORGET_AFTER_NS));
	free(of_process);
}

static void write_states(FILE *out, const struct totals *totals)
{
	metric_describe(out, "thread_seconds_total", "Time of a service's threads, by state.");
	vec_for_each(total, &totals->services) {
		for (int state = 0; state < STATE_CNT; state++) {
			const struct long_time *time = &(*total)->states[state];

			metric_long_seconds(out, "thread_seconds_total",
					    SERVICE_LABELS(*total, "state", state_names[state].key),
					    time->whole_s, time->rest_ns);
		}
	}
	metric_describe(out, "program_cpu_seconds_total",
			"CPU time of programs that aren't Python.");
	vec_for_each(total, &totals->programs) {
		const struct long_time *time = &(*total)->states[STATE_CPU];

		metric_long_seconds(out, "program_cpu_seconds_total",
				    METRIC_LABELS("program", (*total)->name), time->whole_s,
				    time->rest_ns);
	}
}

static void write_endpoints(FILE *out, const struct totals *totals)
{
	metric_describe(out, "endpoint_seconds_total", "Threads' time for an endpoint, by state.");
	vec_for_each(total, &totals->endpoints) {
		for (int state = 0; state < STATE_CNT; state++) {
			const struct long_time *time = &(*total)->states[state];

			if (state_is_busy(state))
				metric_long_seconds(out, "endpoint_seconds_total",
						    SERVICE_LABELS(*total, "endpoint",
								   (*total)->endpoint, "state",
								   state_names[state].key),
						    time->whole_s, time->rest_ns);
		}
	}
}

static void write_requests(FILE *out, const struct totals *totals)
{
	metric_describe_histogram(out, "request_duration_seconds",
				  "Of an endpoint's requests, with --requests.");
	vec_for_each(at, &totals->endpoints) {
		const struct total *total = *at;
		const char *const *labels = SERVICE_LABELS(total, "endpoint", total->endpoint);

		if (!total->count)
			continue;
		for (size_t i = 0; i < ARRAY_LEN(request_bounds); i++)
			metric_count(out, "request_duration_seconds_bucket",
				     SERVICE_LABELS(total, "endpoint", total->endpoint, "le",
						    request_bounds[i].label),
				     total->request_cnts[i]);
		metric_long_seconds(out, "request_duration_seconds_sum", labels,
				    total->request_time.whole_s, total->request_time.rest_ns);
		metric_count(out, "request_duration_seconds_count", labels, total->count);
	}
}

/* A service without GC probes has no series, since zero would be a wrong answer. */
static void write_pauses(FILE *out, const struct totals *totals)
{
	metric_describe(out, "gc_pauses_total", "Garbage collections.");
	vec_for_each(total, &totals->services) {
		if ((*total)->knows_pauses)
			metric_count(out, "gc_pauses_total", SERVICE_LABELS(*total),
				     (*total)->pauses.count);
	}
	metric_describe(out, "gc_pause_seconds_total", "Time from collections' starts to ends.");
	vec_for_each(total, &totals->services) {
		if ((*total)->knows_pauses)
			metric_seconds(out, "gc_pause_seconds_total", SERVICE_LABELS(*total),
				       (*total)->pauses.total_ns);
	}
	metric_describe(out, "gc_longest_pause_seconds", "The longest of the latest interval.");
	vec_for_each(total, &totals->services) {
		if ((*total)->knows_pauses)
			metric_seconds(out, "gc_longest_pause_seconds", SERVICE_LABELS(*total),
				       (*total)->pauses.longest_ns);
	}
}

static void write_memory(FILE *out, const struct totals *totals)
{
	metric_describe(out, "resident_bytes", "The sum over a service's processes, by kind.");
	vec_for_each(total, &totals->services) {
		const struct memory_event *memory = &(*total)->memory;
		const char *const kinds[] = { "anonymous", "file", "shared" };
		const uint64_t sizes[] = { memory->anonymous_bytes, memory->file_bytes,
					   memory->shared_bytes };

		for (size_t i = 0; reading_resident_bytes(memory) && i < ARRAY_LEN(kinds); i++)
			metric_count(out, "resident_bytes",
				     SERVICE_LABELS(*total, "kind", kinds[i]), sizes[i]);
	}
	metric_describe(out, "memory_limit_bytes", "The lowest among a service's cgroups.");
	vec_for_each(total, &totals->services) {
		if ((*total)->memory.limit_bytes)
			metric_count(out, "memory_limit_bytes", SERVICE_LABELS(*total),
				     (*total)->memory.limit_bytes);
	}
}

void totals_write_metrics(FILE *out, const struct totals *totals)
{
	write_states(out, totals);
	write_endpoints(out, totals);
	write_requests(out, totals);
	write_pauses(out, totals);
	write_memory(out, totals);
	metric_describe(out, "losses_total", "What could not be read or kept, by cause.");
	vec_for_each(total, &totals->losses)
		metric_count(out, "losses_total", METRIC_LABELS("cause", (*total)->name),
			     (*total)->count);
	metric_single(out, "cpu_samples_total", totals->cpu_sample_cnt, "CPU samples.");
	metric_single(out, "intervals_total", totals->interval_cnt, "Intervals closed.");
	metric_describe(out, "recorded_seconds_total", "The length of those intervals.");
	metric_seconds(out, "recorded_seconds_total", NULL, totals->recorded_ns);
}
