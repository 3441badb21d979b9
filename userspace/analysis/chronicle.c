/*
 * An interval is unusual if one service's time in one state is far from that service's median, or
 * its memory has jumped. On a host with many services, the sum over all would hide that.
 */
#include "analysis/chronicle.h"

#include "analysis/application.h"
#include "analysis/pattern.h"
#include "analysis/scaling.h"
#include "analysis/timeline_cut.h"
#include "portable.h"
#include "util/text.h"

#include <math.h>

#define JUDGED_INTERVALS_MIN 3
/* Each window reads the clock anew. Two firings of a rule in a thread are further apart. */
#define SAME_START_NS NS_PER_MS
/* A deviation passes all three: a factor, so many median deviations, and a share of one thread. */
#define UNUSUAL_FACTOR 2
#define UNUSUAL_SPREADS 8
#define UNUSUAL_THREADS 0.2
/* From one interval to the next, and by at least half. */
#define UNUSUAL_RISE_BYTES (100 << 20)

struct point {
	size_t interval;
	uint64_t amount;
};

struct series {
	struct series_key {
		uint32_t service;
		uint32_t figure;
	} key;
	VEC(struct point) points;
};

void chronicle_init(struct chronicle *chronicle, const struct view *view,
		    const label_conditions *conditions, struct period range)
{
	*chronicle =
		(struct chronicle){ view, conditions, range, .series = TABLE_OF(struct series) };
	string_pool_init(&chronicle->texts);
}

static uint32_t intern(struct chronicle *chronicle, const char *text)
{
	return string_pool_intern(&chronicle->texts, text);
}

static uint32_t service_of(struct chronicle *chronicle, const struct profile *profile,
			   uint32_t process)
{
	return intern(
		chronicle,
		profile_label(profile, process, LABEL_SERVICE)
			?: profile_string(profile, profile_process(profile, process)->command));
}

static bool is_wanted(struct chronicle *chronicle, const struct profile *profile, uint32_t thread)
{
	bool is_met = view_has_thread(chronicle->view, profile, thread) &&
		      labels_are_met(profile, profile_thread(profile, thread)->key.process,
				     chronicle->conditions);

	chronicle->has_match |= is_met;
	return is_met;
}

/* To the newest interval. */
static void add_amount(struct chronicle *chronicle, struct series_key key, uint64_t amount)
{
	struct series *series = table_upsert(&chronicle->series, &key);
	size_t interval = chronicle->intervals.count, count = series->points.count;

	if (!count || series->points.items[count - 1].interval != interval)
		vec_push(&series->points, (struct point){ interval });
	series->points.items[series->points.count - 1].amount += amount;
}

struct process_part {
	bool is_wanted;
	uint32_t service;
};

static void add_times(struct chronicle *chronicle, const struct profile *profile,
		      const bool *wanted_threads, const struct process_part *parts,
		      struct chronicle_interval *row)
{
	uint64_t *busy_ns = alloc_zeroed(chronicle->texts.entries.count, sizeof(*busy_ns));

	table_for_each(const struct sample, sample, &profile->samples) {
		const struct sample_key *key = &sample->key;
		uint32_t service = parts[profile_thread(profile, key->thread)->key.process].service;

		if (!wanted_threads[key->thread] || !view_has_state(chronicle->view, key->state) ||
		    !labels_allow_endpoint(profile, key->labels.endpoint, chronicle->conditions))
			continue;
		row->state_ns[key->state] += sample->time_ns;
		if (!state_is_busy(key->state) || !sample->time_ns)
			continue;
		row->busy_ns += sample->time_ns;
		busy_ns[service] += sample->time_ns;
		add_amount(chronicle, (struct series_key){ service, key->state }, sample->time_ns);
		add_amount(chronicle, (struct series_key){ service, CHRONICLE_BUSY },
			   sample->time_ns);
		if (busy_ns[service] > row->leading_busy_ns) {
			row->leading_busy_ns = busy_ns[service];
			row->leading_service = service;
		}
	}
	free(busy_ns);
}

/* The processes that live at the end are all read at that same moment. */
static void add_memory(struct chronicle *chronicle, const struct profile *profile,
		       const struct process_part *parts, struct chronicle_interval *row)
{
	uint64_t last_unix_ns = 0;

	vec_for_each(reading, &profile->memory_readings)
		last_unix_ns = max_u64(last_unix_ns, reading->at_unix_ns);
	vec_for_each(reading, &profile->memory_readings) {
		if (reading->at_unix_ns != last_unix_ns || !parts[reading->process].is_wanted)
			continue;
		row->resident_bytes += reading_resident_bytes(reading);
		add_amount(chronicle,
			   (struct series_key){ parts[reading->process].service, CHRONICLE_MEMORY },
			   reading_resident_bytes(reading));
	}
}

void chronicle_add_interval(struct chronicle *chronicle, struct profile *profile)
{
	struct chronicle_interval row = { timeline_cut_period(profile) };
	struct process_part *parts = alloc_zeroed(profile->processes.count, sizeof(*parts));
	bool *wanted_threads = alloc_zeroed(profile->threads.count, sizeof(*wanted_threads));

	for (uint32_t process = 0; process < profile->processes.count; process++)
		parts[process].service = service_of(chronicle, profile, process);
	for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
		wanted_threads[thread] = is_wanted(chronicle, profile, thread);
		parts[profile_thread(profile, thread)->key.process].is_wanted |=
			wanted_threads[thread];
	}
	scaling_apply_to_all(profile);
	add_times(chronicle, profile, wanted_threads, parts, &row);
	add_memory(chronicle, profile, parts, &row);
	vec_push(&chronicle->intervals, row);
	free(wanted_threads);
	free(parts);
}

static uint32_t find_place(struct chronicle *chronicle, const struct profile *profile,
			   const uint8_t *owners, uint32_t leaf)
{
	uint32_t node = leaf;

	if (leaf == ROOT_NODE)
		return 0;
	while (node != ROOT_NODE &&
	       owners[profile_node_function(profile, node)] != OWNER_APPLICATION)
		node = profile_node(profile, node)->key.parent;

	char *text = pattern_spell_place(
		profile,
		profile_frame(profile, profile_node(profile, node ?: leaf)->key.frame)->key);
	uint32_t place = intern(chronicle, text);

	free(text);
	return place;
}

/* One that began before the range, and went on into it, is part of what happened then. */
static bool is_in_range(const struct chronicle *chronicle, const struct incident *incident)
{
	return incident_time_unix_ns(incident) < chronicle->range.to_unix_ns &&
	       incident->start_unix_ns + incident->duration_ns >= chronicle->range.from_unix_ns;
}

static void add_firings(struct chronicle *chronicle, const struct profile *profile,
			const incident_list *firings, struct chronicle_incident row)
{
	uint8_t *owners = firings->count ? application_find_owners(profile, NULL) : NULL;

	vec_for_each(firing, firings) {
		uint32_t process = profile_thread(profile, firing->thread)->key.process;

		if (!is_wanted(chronicle, profile, firing->thread) ||
		    !labels_allow_endpoint(profile, firing->labels.endpoint, chronicle->conditions))
			continue;
		row.tid = profile_thread(profile, firing->thread)->key.tid;
		row.incident = *firing;
		row.pid = profile_process(profile, process)->key.pid;
		row.service = service_of(chronicle, profile, process);
		row.rule = intern(chronicle, profile_string(profile, firing->rule));
		row.peer = intern(chronicle, profile_string(profile, firing->labels.peer));
		row.place = find_place(chronicle, profile, owners, firing->culprit.node);
		vec_push(&chronicle->incidents, row);
	}
	free(owners);
}

void chronicle_add_incidents(struct chronicle *chronicle, const struct profile *profile,
			     const char *path, bool is_incident_file)
{
	char *text = text_from_bytes(path, strlen(path));
	struct chronicle_incident row = { .path = intern(chronicle, text) };
	bool has_wanted_thread = false;

	free(text);
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		has_wanted_thread |= is_wanted(chronicle, profile, thread);
	add_firings(chronicle, profile, &profile->incidents, row);
	add_firings(chronicle, profile, &profile->suppressed_firings,
		    (struct chronicle_incident){ .is_suppressed = true });
	row.is_manual = true;
	row.incident.start_unix_ns = profile->start_unix_ns;
	row.incident.duration_ns = profile->duration_ns;
	if (is_incident_file && !profile->incidents.count && has_wanted_thread)
		vec_push(&chronicle->incidents, row);
}

uint64_t chronicle_earliest_unix_ns(const struct chronicle *chronicle)
{
	uint64_t unix_ns = chronicle->range.from_unix_ns;

	vec_for_each(row, &chronicle->incidents)
		unix_ns = min_u64(unix_ns, row->incident.start_unix_ns);
	return unix_ns;
}

static int by_value(const void *left, const void *right)
{
	return compare_numbers(*(const double *)left, *(const double *)right);
}

/* It sorts them. */
static double find_median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[(count - 1) / 2];
}

static double length_ns(const struct chronicle_interval *row)
{
	return (double)max_u64(row->period.to_unix_ns - row->period.from_unix_ns, 1);
}

/* One state says more than the sum of the busy ones, which counts only where none stands out. */
static bool says_more(const struct deviation *a, const struct deviation *b)
{
	if ((a->figure == CHRONICLE_BUSY) != (b->figure == CHRONICLE_BUSY))
		return b->figure == CHRONICLE_BUSY;
	return a->size > b->size;
}

static void offer(struct chronicle_interval *row, struct deviation deviation)
{
	vec_for_each(other, &row->deviations) {
		if (other->service != deviation.service)
			continue;
		if (says_more(&deviation, other))
			*other = deviation;
		return;
	}
	vec_push(&row->deviations, deviation);
}

static int largest_first(const void *left, const void *right)
{
	const struct deviation *a = left, *b = right;

	return compare_numbers(b->size, a->size) ?: compare_numbers(a->service, b->service);
}

/* Rates are in threads: time for each unit of time. A brief interval's is too rough to count. */
static void judge_times(struct chronicle *chronicle, const struct series *series,
			double usual_length_ns)
{
	size_t count = chronicle->intervals.count;
	double *rates = alloc_zeroed(count, sizeof(*rates));

	vec_for_each(point, &series->points)
		rates[point->interval] = (double)point->amount /
					 length_ns(&chronicle->intervals.items[point->interval]);

	double *others = alloc_copy(rates, count * sizeof(*rates));
	double usual = find_median(others, count);

	for (size_t i = 0; i < count; i++)
		others[i] = fabs(rates[i] - usual);

	double spread = find_median(others, count);

	for (size_t i = 0; i < count; i++) {
		struct chronicle_interval *row = &chronicle->intervals.items[i];
		double distance = fabs(rates[i] - usual);
		double size = distance * length_ns(row) / usual_length_ns;

		if (fmax(rates[i], usual) < UNUSUAL_FACTOR * fmin(rates[i], usual) ||
		    distance < UNUSUAL_SPREADS * spread || fmin(distance, size) < UNUSUAL_THREADS)
			continue;
		/* A state that rose has often taken its time from another, and says more. */
		offer(row, (struct deviation){ series->key.service, series->key.figure,
					       llround(rates[i] * length_ns(row)),
					       llround(usual * length_ns(row)),
					       rates[i] > usual ? size : size / UNUSUAL_SPREADS });
	}
	free(others);
	free(rates);
}

static void judge_memory(struct chronicle *chronicle, const struct series *series)
{
	for (size_t i = 1; i < series->points.count; i++) {
		const struct point *point = &series->points.items[i], *before = point - 1;
		uint64_t rise_bytes = excess_u64(point->amount, before->amount);

		if (rise_bytes >= max_u64(UNUSUAL_RISE_BYTES, before->amount / 2))
			offer(&chronicle->intervals.items[point->interval],
			      (struct deviation){ series->key.service, CHRONICLE_MEMORY,
						  point->amount, before->amount,
						  (double)rise_bytes / (double)point->amount });
	}
}

static void find_deviations(struct chronicle *chronicle)
{
	size_t count = chronicle->intervals.count;
	double *lengths_ns = alloc_zeroed(count, sizeof(*lengths_ns));

	for (size_t i = 0; i < count; i++)
		lengths_ns[i] = length_ns(&chronicle->intervals.items[i]);

	double usual_length_ns = find_median(lengths_ns, count);

	table_for_each(const struct series, series, &chronicle->series) {
		if (series->key.figure == CHRONICLE_MEMORY)
			judge_memory(chronicle, series);
		else
			judge_times(chronicle, series, usual_length_ns);
	}
	vec_for_each(row, &chronicle->intervals)
		vec_sort(&row->deviations, largest_first);
	free(lengths_ns);
}

static int by_start(const void *left, const void *right)
{
	const struct chronicle_interval *a = left, *b = right;

	return compare_numbers(a->period.from_unix_ns, b->period.from_unix_ns);
}

static int by_time(const void *left, const void *right)
{
	const struct chronicle_incident *a = left, *b = right;

	return compare_numbers(incident_time_unix_ns(&a->incident),
			       incident_time_unix_ns(&b->incident))
		       ?: compare_numbers(a->rule, b->rule);
}

/* Each counts for the interval that it began in. */
static int by_thread_and_rule(const struct chronicle_incident *a,
			      const struct chronicle_incident *b)
{
	return compare_numbers(a->pid, b->pid) ?: compare_numbers(a->tid, b->tid)
					       ?: compare_numbers(a->rule, b->rule);
}

static int by_firing(const void *left, const void *right)
{
	const struct chronicle_incident *a = left, *b = right;

	return by_thread_and_rule(a, b)
		       ?: compare_numbers(a->incident.start_unix_ns, b->incident.start_unix_ns);
}

static bool is_same_firing(const struct chronicle_incident *earlier,
			   const struct chronicle_incident *later)
{
	return !earlier->is_manual && !by_thread_and_rule(earlier, later) &&
	       later->incident.start_unix_ns - earlier->incident.start_unix_ns < SAME_START_NS;
}

/* The intervals that an incident lasts into list it again, with its length so far. */
static void join(struct chronicle_incident *into, const struct chronicle_incident *row)
{
	bool is_ongoing = into->incident.is_ongoing && row->incident.is_ongoing;
	uint64_t duration_ns = max_u64(into->incident.duration_ns, row->incident.duration_ns);

	if (into->is_suppressed)
		*into = *row;
	into->incident.duration_ns = duration_ns;
	into->incident.is_ongoing = is_ongoing;
}

static void settle_incidents(struct chronicle *chronicle)
{
	struct chronicle_incident *rows = chronicle->incidents.items;
	size_t joined_cnt = 0, kept_cnt = 0;

	vec_sort(&chronicle->incidents, by_firing);
	vec_for_each(row, &chronicle->incidents) {
		if (joined_cnt && is_same_firing(&rows[joined_cnt - 1], row))
			join(&rows[joined_cnt - 1], row);
		else
			rows[joined_cnt++] = *row;
	}
	for (size_t i = 0; i < joined_cnt; i++) {
		if (is_in_range(chronicle, &rows[i].incident))
			rows[kept_cnt++] = rows[i];
	}
	chronicle->incidents.count = kept_cnt;
	vec_sort(&chronicle->incidents, by_time);
}

/* In each interval that it lasts into. */
static void count_incidents(struct chronicle *chronicle)
{
	struct chronicle_interval *rows = chronicle->intervals.items;
	size_t count = chronicle->intervals.count, first = 0;

	vec_for_each(event, &chronicle->incidents) {
		uint64_t end_unix_ns = event->incident.start_unix_ns + event->incident.duration_ns;

		while (first < count &&
		       rows[first].period.to_unix_ns <= incident_time_unix_ns(&event->incident))
			first++;
		for (size_t at = first;
		     !event->is_manual && at < count && rows[at].period.from_unix_ns <= end_unix_ns;
		     at++) {
			rows[at].incident_cnt += !event->is_suppressed;
			rows[at].suppressed_cnt += event->is_suppressed;
		}
	}
}

void chronicle_finish(struct chronicle *chronicle)
{
	if (chronicle->intervals.count >= JUDGED_INTERVALS_MIN)
		find_deviations(chronicle);
	vec_sort(&chronicle->intervals, by_start);
	settle_incidents(chronicle);
	count_incidents(chronicle);
}

void chronicle_free(struct chronicle *chronicle)
{
	table_for_each(struct series, series, &chronicle->series)
		free(series->points.items);
	vec_for_each(row, &chronicle->intervals)
		free(row->deviations.items);
	table_clear(&chronicle->series);
	string_pool_free(&chronicle->texts);
	free(chronicle->intervals.items);
	free(chronicle->incidents.items);
}
