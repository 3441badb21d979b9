#include "analysis/groups.h"

#include "analysis/labels.h"
#include "util/split.h"

#include <string.h>

struct sorting {
	const struct profile *profile;
	const struct groups *groups;
	struct order order;
};

/* The part of a pool of small accounts that is one group's. See scaling.c. */
struct group_pool {
	struct group_pool_key {
		uint32_t row;
		uint32_t account;
	} key;
	uint64_t measured_ns[SAMPLE_STATE_CNT];
	uint64_t given_ns[SAMPLE_STATE_CNT];
};

bool groups_suit_order(const char *by, enum order_key key)
{
	if (key == ORDER_ID)
		return !strcmp(by, GROUPS_BY_PROCESS) || !strcmp(by, LABEL_PID);
	return key == ORDER_DEFAULT || key == ORDER_NAME || key == ORDER_TOTAL || key == ORDER_CPU;
}

void group_add(struct group *sum, const struct group *more)
{
	sum->process_cnt += more->process_cnt;
	sum->thread_cnt += more->thread_cnt;
	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		sum->state_ns[state] += more->state_ns[state];
	clock_times_add(&sum->times, more->times);
}

static int by_key(const struct group *a, const struct group *b, const struct sorting *sorting)
{
	switch (sorting->order.key) {
	case ORDER_NAME:
		return strverscmp(a->value, b->value);
	case ORDER_TOTAL:
		return compare_numbers(b->times.view_ns, a->times.view_ns);
	case ORDER_ID:
		return compare_numbers(profile_process(sorting->profile, a->process)->key.pid,
				       profile_process(sorting->profile, b->process)->key.pid);
	default:
		return compare_numbers(b->times.cpu_ns, a->times.cpu_ns)
			       ?: compare_numbers(b->times.view_ns, a->times.view_ns);
	}
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct group *a = left, *b = right;
	int comparison = by_key(a, b, sorting) ?: compare_numbers(a->process, b->process)
		?: strverscmp(a->value, b->value);

	return compare_numbers(group_lacks_label(sorting->groups, a),
			       group_lacks_label(sorting->groups, b))
		       ?: (sorting->order.is_reversed ? compare_numbers(0, comparison)
						      : comparison);
}

/* Returns each process's row plus one, or 0 if it has none. */
static uint32_t *add_rows(struct groups *groups, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	uint32_t *rows = alloc_zeroed(profile->processes.count, sizeof(*rows));
	struct table keys = SET_OF(uint32_t);
	struct string_pool values;

	string_pool_init(&values);
	vec_for_each(process, &summary->processes) {
		char *value = labels_value(profile, *process,
					   groups->is_by_process ? LABEL_COMMAND : groups->by);
		uint32_t key =
			groups->is_by_process ? *process : string_pool_intern(&values, value);
		uint32_t row = table_intern(&keys, &key);

		rows[*process] = row + 1;
		if (row == groups->rows.count)
			groups->rows.items[groups->rows.count++] =
				(struct group){ value, *process };
		else
			free(value);
		groups->rows.items[row].process_cnt++;
	}
	string_pool_free(&values);
	table_clear(&keys);
	return rows;
}

static void divide_pool(const struct group_pool *pool, const struct view *view, struct group *group)
{
	struct split split = { 0 };
	uint64_t measured_ns = 0;

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		measured_ns += pool->measured_ns[state];
		split.weight_sum += pool->given_ns[state];
	}
	for (int state = 0; split.weight_sum && state < SAMPLE_STATE_CNT; state++) {
		/* It may wrap, and wraps back as it is added. */
		uint64_t change_ns = split_take(&split, measured_ns, pool->given_ns[state]) -
				     pool->measured_ns[state];

		if (!view_has_state(view, state))
			continue;
		group->state_ns[state] += change_ns;
		clock_times_add(
			&group->times,
			(struct clock_times){ change_ns, state_is_on_cpu(state) * change_ns });
	}
}

/*
 * Only samples tell estimated GC from other CPU time. A brief thread without one shows no GC, so a
 * sum of threads would have too little. A group divides their time by all of its samples.
 */
static void divide_pools(struct groups *groups, const struct summary *summary, const uint32_t *rows)
{
	const struct profile *profile = summary->profile;
	struct table pools = TABLE_OF(struct group_pool);

	table_for_each(const struct pooled_time, pooled, &profile->pooled) {
		if (!view_has_thread(summary->view, profile, pooled->key.thread))
			continue;

		uint32_t row = rows[profile_thread(profile, pooled->key.thread)->key.process];
		struct group_pool_key key = { row - 1, pooled->key.account };
		struct group_pool *pool = row ? table_upsert(&pools, &key) : NULL;

		if (pool) {
			pool->measured_ns[pooled->key.state] += pooled->measured_ns;
			pool->given_ns[pooled->key.state] += pooled->given_ns;
		}
	}
	table_for_each(const struct group_pool, pool, &pools)
		divide_pool(pool, summary->view, &groups->rows.items[pool->key.row]);
	table_clear(&pools);
}

static void sum_processes(struct groups *groups, const struct summary *summary)
{
	groups->rows.capacity = summary->processes.count;
	groups->rows.items = alloc_zeroed(groups->rows.capacity, sizeof(struct group));

	uint32_t *rows = add_rows(groups, summary);

	vec_for_each(thread, &summary->threads) {
		uint32_t process = profile_thread(summary->profile, thread->thread)->key.process;
		struct group part = { .thread_cnt = 1, .times = thread_row_times(thread) };

		memcpy(part.state_ns, thread->state_ns, sizeof(part.state_ns));
		group_add(&groups->rows.items[rows[process] - 1], &part);
	}
	if (summary_has_measured_threads(summary->profile))
		divide_pools(groups, summary, rows);
	free(rows);
}

/* Returns whether the pair is new. */
static bool meet(struct table *pairs, uint32_t row, uint32_t member)
{
	uint32_t known_cnt = pairs->count;

	return table_intern(pairs, &(uint64_t){ (uint64_t)row << 32 | member }) == known_cnt;
}

/* `endpoints` has one for each row. An endpoint whose requests are brief may have no sample. */
static void add_requests(struct groups *groups, const struct summary *summary,
			 struct table *endpoints)
{
	request_rows rows = request_rows_sum(summary->profile, summary->view);

	vec_for_each(requests, &rows) {
		uint32_t row = table_intern(endpoints, &requests->endpoint);

		if (row >= groups->rows.count)
			vec_push(&groups->rows, (struct group){ alloc_string(profile_string(
							summary->profile, requests->endpoint)) });
		groups->rows.items[row].requests = *requests;
	}
	free(rows.items);
}

static void sum_endpoints(struct groups *groups, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	struct table endpoints = SET_OF(uint32_t);
	struct table threads = SET_OF(uint64_t), processes = threads;

	table_for_each(const struct sample, sample, &profile->samples) {
		if (!sample->time_ns || !view_has_sample(summary->view, profile, sample))
			continue;

		uint32_t endpoint = sample->key.labels.endpoint;
		uint32_t row = table_intern(&endpoints, &endpoint);
		uint32_t process = profile_thread(profile, sample->key.thread)->key.process;
		struct group part = { .process_cnt = meet(&processes, row, process),
				      .thread_cnt = meet(&threads, row, sample->key.thread),
				      .times = sample_times(sample) };

		if (row >= groups->rows.count)
			vec_push(&groups->rows,
				 (struct group){ alloc_string(profile_string(profile, endpoint)),
						 process });
		part.state_ns[sample->key.state] = sample->time_ns;
		group_add(&groups->rows.items[row], &part);
	}
	add_requests(groups, summary, &endpoints);
	table_clear(&endpoints);
	table_clear(&threads);
	table_clear(&processes);
}

struct groups groups_sum(const struct summary *summary, const char *by, struct order order)
{
	struct groups groups = { by, !strcmp(by, GROUPS_BY_PROCESS),
				 labels_is_endpoint(summary->profile, by) };

	(groups.is_by_endpoint ? sum_endpoints : sum_processes)(&groups, summary);
	/* An endpoint is slow by its waits as much as by its CPU time. */
	if (groups.is_by_endpoint && order.key == ORDER_DEFAULT)
		order.key = ORDER_TOTAL;
	if (groups.rows.count)
		qsort_r(groups.rows.items, groups.rows.count, sizeof(struct group), compare_groups,
			&(struct sorting){ summary->profile, &groups, order });
	return groups;
}

void groups_free(struct groups *groups)
{
	vec_for_each(group, &groups->rows)
		free(group->value);
	free(groups->rows.items);
}
