/*
 * Pairs each request's two marks, and counts it in the window in which it ended.
 *
 * BPF times the marks, so it doesn't matter when the recorder hears them. Only the slowest requests
 * get a verdict, as their window closes, or sooner if the history is about to lose them.
 */
#include "requests/internal.h"

#include "stacks/labelled_stacks.h"
#include "stacks/profile_export.h"
#include "util/text.h"

/* The slow requests' entries are copied whenever this part of the history has been written. */
#define HISTORY_RATIO 4

struct requests *requests_new(struct process_table *table, struct stack_store *store,
			      struct timeline *timeline, uint64_t overdue_ns)
{
	struct requests requests = {
		table->env,
		table,
		store,
		timeline,
		.open = TABLE_OF(struct open_request),
		.buckets = TABLE_OF(struct counted_bucket),
		.rankings = TABLE_OF(struct ranking),
		.overdue_ns = overdue_ns ?: NEVER_NS,
	};

	string_pool_init(&requests.names);
	return alloc_copy(&requests, sizeof(requests));
}

void requests_free(struct requests *requests)
{
	if (!requests)
		return;
	ranking_drop_requests(requests, false);
	table_for_each(struct open_request, open, &requests->open)
		request_release(open->request);
	request_list_free(&requests->overdue);
	vec_for_each(record, &requests->held_marks)
		free(*record);
	free(requests->held_marks.items);
	table_clear(&requests->open);
	table_clear(&requests->buckets);
	string_pool_free(&requests->names);
	free(requests);
}

static void check_overdue(struct requests *requests, struct request *request, uint64_t now_ns)
{
	if (request->is_overdue ||
	    excess_u64(request_end_ns(request, now_ns), request->start_ns) < requests->overdue_ns)
		return;
	request->is_overdue = true;
	vec_push(&requests->overdue, request_retain(request));
}

static void close_request(struct requests *requests, struct open_request *open, uint64_t end_ns)
{
	struct request *request = open->request;

	open->request = NULL;
	request->end_ns = max_u64(end_ns, request->start_ns + 1);
	check_overdue(requests, request, end_ns);
	ranking_offer(requests, request);
	request_release(request);
}

static char *spell_endpoint(const struct request_record *record)
{
	char *method = text_from_bytes(record->text, record->text_sz), *rest = strchr(method, ' ');
	enum endpoint_kind kind = record->mark.endpoint_kind;

	if (rest)
		*rest++ = '\0';

	char *endpoint = endpoint_spell(
		rest ? kind : ENDPOINT_UNROUTED,
		(const char *[ENDPOINT_TEXT_CNT]){ kind == ENDPOINT_NAME ? NULL : method, rest });

	free(method);
	return endpoint;
}

static void take_end(struct requests *requests, struct open_request *open,
		     const struct request_record *record)
{
	struct request *request = open->request;
	uint64_t duration_ns = excess_u64(record->at_ns, request->start_ns);

	request->endpoint = spell_endpoint(record);
	memcpy(request->trace_id, record->mark.trace_id, TRACE_ID_CHARS);
	if (strspn(request->trace_id, "0123456789abcdef") != TRACE_ID_CHARS)
		*request->trace_id = '\0';

	struct counted_key key = { request->thread_id, request_floor_ns(duration_ns),
				   string_pool_intern(&requests->names, request->endpoint) };

	request_bucket_add(&((struct counted_bucket *)table_upsert(&requests->buckets, &key))->sums,
			   &(struct request_bucket){ { 0 }, 1, duration_ns, duration_ns });
	close_request(requests, open, record->at_ns);
}

/* Nobody knows how it went on, so it must not fire a trigger or pass for a slow one. */
static void abandon(struct open_request *open)
{
	if (open->request) {
		open->request->end_ns = monotonic_ns();
		open->request->is_cut_short = true;
		open->request->settled_triggers = UINT32_MAX;
	}
	request_release(open->request);
	open->request = NULL;
}

/* With a mark lost, an end could be paired with the start of an earlier request at its address. */
static void check_losses(struct requests *requests, uint64_t lost_cnt)
{
	if (lost_cnt <= requests->lost_mark_cnt)
		return;
	requests->lost_mark_cnt = lost_cnt;
	requests->has_gaps = true;
	table_for_each(struct open_request, open, &requests->open)
		abandon(open);
}

/* After this, a request that is open has not ended. */
static void catch_up(struct requests *requests)
{
	uint64_t lost_cnt = read_once(requests->env->shared.control->lost[LOSS_REQUEST_MARKS]);

	probe_read_records(requests->env->probe);
	check_losses(requests, lost_cnt);
}

static void take_mark(struct requests *requests, const struct request_record *record)
{
	check_losses(requests, record->lost_cnt);

	struct open_request *open = table_upsert(
		&requests->open, &(struct open_key){ record->image_id, record->mark.request_addr });

	if (record->mark.shares_thread) {
		requests->last_shared_ns = record->at_ns;
		write_once(requests->env->shared.control->reads_suspended_requests, true);
	}
	if (record->mark.kind == MARK_REQUEST_BEGINS) {
		struct request request = { record->image_id,   record->mark.request_addr,
					   record->thread_id,  record->at_ns,
					   .reference_cnt = 1, .seen_ns = record->at_ns };

		abandon(open);
		open->request = alloc_copy(&request, sizeof(request));
	}
	if (open->request)
		open->request->shares_thread |= record->mark.shares_thread;
	if (open->request && record->mark.kind == MARK_REQUEST_ENDS)
		take_end(requests, open, record);
}

void requests_take_mark(struct requests *requests, const struct request_record *record)
{
	if (requests->holds_marks)
		vec_push(&requests->held_marks,
			 alloc_copy(record,
				    offsetof(struct request_record, text) + record->text_sz));
	else
		take_mark(requests, record);
}

static void take_held_marks(struct requests *requests, uint64_t before_ns)
{
	size_t kept_cnt = 0;

	vec_for_each(record, &requests->held_marks) {
		if ((*record)->at_ns >= before_ns) {
			requests->held_marks.items[kept_cnt++] = *record;
			continue;
		}
		take_mark(requests, *record);
		free(*record);
	}
	requests->held_marks.count = kept_cnt;
}

/* Ends those that will get no mark after the ones up to heard_ns. */
static void cut_short(struct requests *requests, uint64_t heard_ns)
{
	table_for_each(struct open_request, open, &requests->open) {
		const struct followed_thread *thread =
			open->request ? thread_by_id(requests->table, open->request->thread_id)
				      : NULL;

		if (!thread)
			continue;

		const struct process_slot *process = thread->process->slot;
		uint64_t end_ns = thread->ended ? thread->slot->clock.since_ns
				  : read_once(process->image_id) != open->key.image_id
					  ? read_once(process->exec_ns)
					  : NEVER_NS;

		if (end_ns > heard_ns && !requests->is_last_window)
			continue;
		request_inspect(requests, open->request);
		open->request->is_cut_short = true;
		close_request(requests, open, min_u64(end_ns, heard_ns));
	}
}

static void keep_history(struct requests *requests)
{
	const struct probe_shared *shared = &requests->env->shared;
	uint64_t entry_cnt = read_once(shared->control->history.entry_cnt);

	if (entry_cnt - requests->history_read_cnt <=
	    shared->settings.history_capacity / HISTORY_RATIO)
		return;
	requests->history_read_cnt = entry_cnt;

	request_list slowest = ranking_list_new(requests);

	requests_read_history(requests, &slowest);
	request_list_free(&slowest);
}

void requests_look(struct requests *requests)
{
	if (!requests)
		return;
	if (requests->holds_marks)
		return;
	cut_short(requests, requests->env->last_look_ns);
	keep_history(requests);
}

const request_list *requests_list_overdue(struct requests *requests)
{
	uint64_t now_ns = monotonic_ns();
	size_t kept_cnt = 0;

	for (size_t i = 0; i < requests->overdue.count; i++) {
		struct request *request = requests->overdue.items[i];

		if (request->was_listed_ended)
			request_release(request);
		else
			requests->overdue.items[kept_cnt++] = request;
	}
	requests->overdue.count = kept_cnt;
	catch_up(requests);
	table_for_each(const struct open_request, open, &requests->open) {
		if (open->request)
			check_overdue(requests, open->request, now_ns);
	}
	/* Only a look finds a thread that is new. */
	vec_for_each(request, &requests->overdue)
		(*request)->was_listed_ended =
			request_end_ns(*request, NEVER_NS) < requests->env->last_look_ns;
	return &requests->overdue;
}

void requests_hold_marks(struct requests *requests, bool is_last)
{
	if (!requests)
		return;
	catch_up(requests);
	requests->holds_marks = true;
	requests->is_last_window = is_last;
}

void requests_cut(struct requests *requests)
{
	if (!requests)
		return;
	take_held_marks(requests, requests->env->last_cut_ns);
	cut_short(requests, requests->env->last_cut_ns);
}

/* NULL unless its time counts in this window. */
static const struct followed_thread *find_counted_thread(const struct requests *requests,
							 uint64_t id)
{
	const struct followed_thread *thread = thread_by_id(requests->table, id);

	return thread && !thread->process->has_left_scope ? thread : NULL;
}

void requests_export(struct requests *requests, struct profile *profile)
{
	if (!requests)
		return;

	request_list slowest = ranking_list_new(requests);

	profile->has_requests = true;
	if (requests->has_gaps)
		profile_add_remark(profile, &profile->estimated, "requests");
	table_for_each(const struct counted_bucket, counted, &requests->buckets) {
		const struct followed_thread *thread =
			find_counted_thread(requests, counted->key.thread_id);
		struct request_bucket bucket = counted->sums;

		if (!thread)
			continue;
		bucket.key = (struct request_key){
			counted->key.floor_ns, export_thread(thread, profile),
			profile_intern(profile,
				       string_pool_at(&requests->names, counted->key.endpoint))
		};
		profile_add_requests(profile, &bucket);
	}
	requests_read_history(requests, &slowest);

	struct catalog_export *export = export_new(requests->store, profile);

	vec_for_each(request, &slowest) {
		struct incident verdict = { 0 };

		if (!find_counted_thread(requests, (*request)->thread_id))
			continue;
		request_judge(requests, *request, (*request)->end_ns, profile, export, &verdict);
		profile_add_slow_request(profile, &verdict);
	}
	catalog_export_free(export);
	request_list_free(&slowest);
}

void requests_mark_stacks(const struct requests *requests)
{
	if (!requests)
		return;
	table_for_each(const struct open_request, open, &requests->open)
		request_mark_stacks(open->request, requests->store);
}

static void drop_unused_addresses(struct requests *requests)
{
	struct table old = requests->open;

	requests->open = TABLE_OF(struct open_request);
	table_for_each(struct open_request, open, &old) {
		if (open->request)
			*(struct open_request *)table_upsert(&requests->open, &open->key) = *open;
	}
	table_clear(&old);
}

void requests_end_window(struct requests *requests)
{
	if (!requests)
		return;

	/* A recording's windows are only ever read together, and the agent's each alone. */
	bool is_read_alone = requests->env->runs_for_long;

	ranking_drop_requests(requests, !is_read_alone);
	table_clear(&requests->buckets);
	drop_unused_addresses(requests);
	if (is_read_alone) {
		string_pool_free(&requests->names);
		string_pool_init(&requests->names);
		requests->has_gaps = false;
	}
	requests->holds_marks = false;
	take_held_marks(requests, NEVER_NS);
}
