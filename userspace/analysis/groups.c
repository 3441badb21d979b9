#include "analysis/groups.h"

#include "analysis/labels.h"

#include <string.h>

struct sorting {
	const struct profile *profile;
	const struct groups *groups;
	struct order order;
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
	int comparison = by_key(a, b, sorting) ?: compare_numbers(a->process, b->process);

	return compare_numbers(group_lacks_label(sorting->groups, a),
			       group_lacks_label(sorting->groups, b))
		       ?: (sorting->order.is_reversed ? compare_numbers(0, comparison)
						      : comparison);
}

/* Returns each process's row. */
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

		rows[*process] = table_intern(&keys, &key);
		if (rows[*process] == groups->rows.count)
			groups->rows.items[groups->rows.count++] =
				(struct group){ value, *process };
		else
			free(value);
		groups->rows.items[rows[*process]].process_cnt++;
	}
	string_pool_free(&values);
	table_clear(&keys);
	return rows;
}

struct groups groups_sum(const struct summary *summary, const char *by, struct order order)
{
	struct groups groups = { by, !strcmp(by, GROUPS_BY_PROCESS) };

	groups.rows.capacity = summary->processes.count;
	groups.rows.items = alloc_zeroed(groups.rows.capacity, sizeof(struct group));

	uint32_t *rows = add_rows(&groups, summary);

	vec_for_each(thread, &summary->threads) {
		uint32_t process = profile_thread(summary->profile, thread->thread)->key.process;
		struct group part = { .thread_cnt = 1, .times = thread_row_times(thread) };

		memcpy(part.state_ns, thread->state_ns, sizeof(part.state_ns));
		group_add(&groups.rows.items[rows[process]], &part);
	}
	free(rows);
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
