/*
 * Says where one request's time went, from the history.
 *
 * A request that has its thread to itself has all of that thread's time, which is measured. One
 * that shares its thread has the samples and waits that BPF tagged as its own, in whatever thread.
 * It was awaiting for the rest of its time, at the stacks that suspensions.c has read.
 */
#include "requests/internal.h"

#include "stacks/profile_export.h"
#include "timeline/thread_activity.h"
#include "util/split.h"

/* Keeps a tag apart from the threads' ids. */
#define TAG_MARK (1ULL << 63)

/* The requests that want the entries of a thread, or those with a tag. */
struct readers {
	uint64_t key;
	request_list requests;
};

struct trial {
	struct requests *requests;
	const struct request *request;
	const struct followed_thread *thread;
	struct recall_request range;
	struct profile *profile;
	struct catalog_export *export;
};

static bool is_own(const struct request *request, const struct history_entry *entry)
{
	return entry->kind && entry->request_tag == request_tag(request->image_id, request->addr);
}

static void add_reader(struct table *readers, uint64_t key, struct request *request)
{
	struct readers *found = table_upsert(readers, &key);

	vec_push(&found->requests, request);
}

static void hand_out(const struct table *readers, uint64_t key, const struct history_entry *entry)
{
	const struct readers *found = table_find(readers, &key);

	for (size_t i = 0; found && i < found->requests.count; i++) {
		struct request *request = found->requests.items[i];

		if (entry->end_ns > request->start_ns &&
		    entry->start_ns < request_end_ns(request, NEVER_NS) &&
		    (key == entry->thread_id || request->thread_id != entry->thread_id))
			vec_push(&request->history, *entry);
	}
}

void requests_read_history(struct requests *requests, const request_list *list)
{
	struct table readers = TABLE_OF(struct readers);
	uint64_t from_ns = NEVER_NS;
	bool needs_tags = false;

	vec_for_each(at, list) {
		struct request *request = *at;

		if (request->has_history)
			continue;
		request->has_history = request->end_ns;
		request->history.count = 0;
		from_ns = min_u64(from_ns, request->start_ns);
		needs_tags |= request->shares_thread && (!request->end_ns || request->is_cut_short);
		add_reader(&readers, request->thread_id, request);
		if (request->shares_thread)
			add_reader(&readers,
				   TAG_MARK | request_tag(request->image_id, request->addr),
				   request);
	}

	entry_list entries =
		readers.count ? history_read(requests->timeline, from_ns, NULL) : (entry_list){ 0 };

	vec_for_each(entry, &entries) {
		/* BPF tags a wait only as it ends. */
		if (needs_tags && !entry->serial && !entry->request_tag &&
		    entry->kind > TIME_GC_PAUSE)
			entry->request_tag = request_read_current_tag(
				thread_by_id(requests->table, entry->thread_id));
		hand_out(&readers, entry->thread_id, entry);
		if (entry->kind && entry->request_tag)
			hand_out(&readers, TAG_MARK | entry->request_tag, entry);
	}
	table_for_each(struct readers, found, &readers)
		free(found->requests.items);
	table_clear(&readers);
	free(entries.items);
}

/* Of its thread. Where it shares that, this is only the work for others. */
static stretch_list lay_out_thread(const struct trial *trial)
{
	const struct request *request = trial->request;
	stretch_list stretches = { 0 };
	entry_list entries = { 0 };

	vec_for_each(entry, &request->history) {
		if (entry->thread_id == request->thread_id &&
		    !(request->shares_thread && is_own(request, entry)))
			vec_push(&entries, *entry);
	}
	stretches_lay_out(entries.items, entries.count,
			  &(struct spotlight){ trial->range.from_ns, trial->range.to_ns,
					       !request->shares_thread },
			  env_period_ns(trial->requests->env), &stretches);
	free(entries.items);
	return stretches;
}

/* The time that an entry's sample or wait stands for in the range. */
static uint64_t weigh_entry(const struct trial *trial, const struct history_entry *entry)
{
	uint64_t start_ns = entry->start_ns;

	if (entry->weight_ns)
		return entry->end_ns <= trial->range.to_ns ? entry->weight_ns : 0;
	for (int i = 0; i < SLICE_KIND_CNT; i++)
		start_ns += entry->slice_ns[i];
	return excess_u64(min_u64(entry->end_ns, trial->range.to_ns),
			  max_u64(start_ns, trial->range.from_ns));
}

/* A task that awaits its own work in a thread has that work's time, and none of its own. */
static bool was_only_awaiting(const struct request *request, uint64_t at_ns)
{
	vec_for_each(entry, &request->history) {
		if (is_own(request, entry) && entry->thread_id != request->thread_id &&
		    entry->start_ns <= at_ns && at_ns < entry->end_ns)
			return false;
	}
	return true;
}

/* Puts stretches that have only a weight end to end, from at_ns to end_ns. */
static void spread(stretch_list *stretches, size_t first, uint64_t at_ns, uint64_t end_ns)
{
	uint64_t length_ns = end_ns - at_ns;
	struct split split = { 0 };

	for (size_t i = first; i < stretches->count; i++)
		split.weight_sum += stretches->items[i].weight_ns;
	for (size_t i = first; split.weight_sum && i < stretches->count; i++) {
		struct stretch *stretch = &stretches->items[i];

		stretch->start_ns = at_ns;
		at_ns += split_take(&split, length_ns, stretch->weight_ns);
		stretch->end_ns = at_ns;
		stretch->weight_ns = 0;
	}
}

/* Their order means nothing. Work in several threads at once is scaled down to fit. */
static stretch_list lay_out_own_work(const struct trial *trial)
{
	const struct request *request = trial->request;
	uint64_t at_ns = trial->range.from_ns;
	stretch_list stretches = { 0 };

	vec_for_each(entry, &request->history) {
		uint64_t weight_ns = is_own(request, entry) ? weigh_entry(trial, entry) : 0;

		at_ns = min_u64(at_ns + weight_ns, trial->range.to_ns);
		if (weight_ns)
			vec_push(&stretches, (struct stretch){ .stack_id = entry->stack_id,
							       .kind = entry->kind,
							       .weight_ns = weight_ns });
	}
	spread(&stretches, 0, trial->range.from_ns, at_ns);

	size_t work_cnt = stretches.count;

	vec_for_each(seen, &request->suspensions) {
		/* After its end, another request may have had its address. */
		if (seen->at_ns <= trial->range.to_ns && was_only_awaiting(request, seen->at_ns))
			vec_push(&stretches, (struct stretch){ .stack_id = seen->stack_id,
							       .kind = TIME_AWAITING,
							       .weight_ns = seen->weight_ns });
	}
	if (stretches.count == work_cnt)
		vec_push(&stretches, (struct stretch){ .kind = TIME_AWAITING, .weight_ns = 1 });
	spread(&stretches, work_cnt, at_ns, trial->range.to_ns);
	return stretches;
}

static uint64_t sum_states_ns(const struct conduct *conduct)
{
	uint64_t sum_ns = 0;

	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		sum_ns += conduct->state_ns[state];
	return sum_ns;
}

/* A loop that has waited in its selector had nothing ready then, so earlier work delayed nobody. */
static void keep_longest_busy_run(segment_list *segments)
{
	size_t first = 0, best_first = 0, best_end = 0;
	uint64_t run_ns = 0, best_ns = 0;

	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->items[i];

		first = state_is_busy(segment->state) ? first : i + 1;
		run_ns = state_is_busy(segment->state) ? run_ns + segment->duration_ns : 0;
		if (run_ns > best_ns) {
			best_ns = run_ns;
			best_first = first;
			best_end = i + 1;
		}
	}
	for (size_t i = 0; i < segments->count; i++)
		segments->items[i].duration_ns *= i >= best_first && i < best_end;
}

/* Takes the stretches. Only time with work in hand counts. Others' work has no `out_labels`. */
static struct conduct judge_stretches(const struct trial *trial, stretch_list stretches,
				      uint32_t thread, struct sample_labels *out_labels)
{
	segment_list segments = timeline_draw(trial->requests->timeline, trial->thread, &stretches,
					      &trial->range, trial->profile, trial->export);
	struct conduct_range range = { 0, trial->range.to_ns - trial->range.from_ns };
	struct profile drawn = *trial->profile; /* it borrows all but the timeline */

	if (!out_labels)
		keep_longest_busy_run(&segments);
	vec_for_each(segment, &segments)
		segment->duration_ns *= state_is_busy(segment->state);
	drawn.timeline = segments;

	struct conduct conduct = conduct_judge(&drawn, thread, range, NO_STATE);

	if (out_labels)
		*out_labels = conduct_labels(&drawn, thread, &conduct, range);
	free(segments.items);
	free(stretches.items);
	return conduct;
}

/* A slice of the history has no order, so each edge of a request is known only to a period. */
static void fill_edges(struct conduct *conduct, uint64_t duration_ns, uint64_t period_ns)
{
	struct split split = { sum_states_ns(conduct) };

	if (!split.weight_sum || split.weight_sum + 2 * period_ns < duration_ns)
		return;
	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		conduct->state_ns[state] =
			split_take(&split, duration_ns, conduct->state_ns[state]);
}

void request_prepare(struct requests *requests, struct request *request)
{
	if (!request->end_ns)
		request_inspect(requests, request);
	requests_read_history(requests, &(request_list){ &request, 1 });
}

void request_judge(struct requests *requests, const struct request *request, uint64_t end_ns,
		   struct profile *profile, struct catalog_export *export, struct incident *out)
{
	const struct recording_env *env = requests->env;
	struct trial trial = { requests,
			       request,
			       thread_by_id(requests->table, request->thread_id),
			       { request->start_ns, end_ns },
			       profile,
			       export };

	out->kind = INCIDENT_REQUEST;
	out->start_unix_ns = env->window_start_unix_ns + request->start_ns - env->window_start_ns;
	out->duration_ns = trial.range.to_ns - trial.range.from_ns;
	out->is_ongoing = request->end_ns != end_ns || request->is_cut_short;
	out->shares_thread = request->shares_thread;
	out->thread = export_thread(trial.thread, profile);
	out->trace_id = profile_intern(profile, request->trace_id);
	out->culprit = judge_stretches(
		&trial, (request->shares_thread ? lay_out_own_work : lay_out_thread)(&trial),
		out->thread, &out->labels);
	fill_edges(&out->culprit, out->duration_ns, env_period_ns(env));
	out->culprit.node_ns =
		min_u64(out->culprit.node_ns, out->culprit.state_ns[out->culprit.cause]);
	if (request->endpoint)
		out->labels.endpoint = profile_intern(profile, request->endpoint);
	if (out->culprit.cause != STATE_AWAITING)
		return;

	/* What it awaited may have been ready long before its loop came round to it. */
	struct conduct others = judge_stretches(&trial, lay_out_thread(&trial), out->thread, NULL);

	out->has_holder = sum_states_ns(&others) > out->duration_ns / 2;
	if (out->has_holder)
		out->holder = others;
}
