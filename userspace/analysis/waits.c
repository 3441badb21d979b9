#include "analysis/waits.h"

#include "analysis/application.h"
#include "portable.h"

#include <string.h>

struct holder_sum {
	struct holder_key {
		uint32_t row;
		uint32_t frame;
	} key;
	uint64_t time_ns;
	uint64_t carried_ns;
};

static bool is_wait(enum thread_state state)
{
	return state_counts_waits(state) || state == STATE_GIL_WAIT || state == STATE_AWAITING;
}

static int rows_by_time(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;

	return compare_numbers(b->time_ns, a->time_ns)
		       ?: compare_numbers(a->key.frame, b->key.frame)
		       ?: compare_numbers(a->key.peer, b->key.peer)
			  ?: compare_numbers(a->key.state, b->key.state);
}

struct sorting {
	const struct profile *profile;
	struct order order;
};

static const char *name_of(const struct profile *profile, const struct wait_row *row)
{
	uint32_t function = profile_frame(profile, row->key.frame)->key.function;

	return profile_string(profile, profile_function(profile, function)->key.name);
}

static int by_key(const struct wait_row *a, const struct wait_row *b, const struct sorting *sorting)
{
	switch (sorting->order.key) {
	case ORDER_NAME:
		return strcmp(name_of(sorting->profile, a), name_of(sorting->profile, b));
	case ORDER_CALLS:
		return compare_numbers(b->count, a->count);
	case ORDER_AVERAGE:
		return compare_numbers(b->time_ns / b->count, a->time_ns / a->count);
	case ORDER_LONGEST:
		return compare_numbers(b->longest_ns, a->longest_ns);
	default:
		return 0;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	int comparison = by_key(left, right, sorting) ?: rows_by_time(left, right);

	return sorting->order.is_reversed ? compare_numbers(0, comparison) : comparison;
}

static int holders_by_time(const void *left, const void *right)
{
	const struct wait_holder *a = left, *b = right;

	return compare_numbers(b->time_ns, a->time_ns) ?: compare_numbers(a->frame, b->frame);
}

static void add_sample(struct table *rows, struct table *holders, const uint32_t *frames,
		       const struct sample *sample)
{
	const struct sample_key *key = &sample->key;
	uint32_t index = table_intern(
		rows, &(struct wait_key){ key->state, key->labels.peer, frames[key->node] });
	struct wait_row *row = table_at(rows, index);

	row->time_ns += sample->time_ns;
	row->count += sample->wait_cnt;
	row->longest_ns = max_u64(row->longest_ns, sample->longest_wait_ns);
	if (key->labels.holder == ROOT_NODE)
		return;

	struct holder_sum *sum =
		table_upsert(holders, &(struct holder_key){ index, frames[key->labels.holder] });

	sum->time_ns += sample->time_ns;
	sum->carried_ns += sample->carried_ns;
	row->held_ns += sample->time_ns;
	row->carried_ns += sample->carried_ns;
}

/* With its part of the row's time that has no holder. The rest of it was before these windows. */
static uint64_t whole_time_ns(const struct holder_sum *sum, const struct wait_row *row)
{
	uint64_t unheld_ns = row->time_ns - row->held_ns;

	return sum->time_ns + (row->carried_ns <= unheld_ns
				       ? sum->carried_ns
				       : (uint64_t)((double)sum->carried_ns /
						    (double)row->carried_ns * (double)unheld_ns));
}

wait_rows waits_sum(const struct profile *profile, const struct view *view, const uint8_t *owners,
		    struct order order)
{
	struct table rows = TABLE_OF(struct wait_row), holders = TABLE_OF(struct holder_sum);
	uint32_t *frames = application_find_frames(profile, owners);
	wait_rows sorted = { 0 };

	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->time_ns && sample->key.node != ROOT_NODE &&
		    is_wait(sample->key.state) && view_has_sample(view, profile, sample))
			add_sample(&rows, &holders, frames, sample);
	}
	table_for_each(const struct holder_sum, sum, &holders) {
		struct wait_row *row = table_at(&rows, sum->key.row);

		vec_push(&row->holders,
			 (struct wait_holder){ sum->key.frame, whole_time_ns(sum, row) });
	}
	table_for_each(struct wait_row, row, &rows) {
		/* It began before the first of these windows. */
		row->count = row->count ?: 1;
		vec_sort(&row->holders, holders_by_time);
		vec_push(&sorted, *row);
	}
	if (sorted.count)
		qsort_r(sorted.items, sorted.count, sizeof(*sorted.items), compare_rows,
			&(struct sorting){ profile, order });
	table_clear(&holders);
	table_clear(&rows);
	free(frames);
	return sorted;
}

void waits_free(wait_rows *rows)
{
	vec_for_each(row, rows)
		free(row->holders.items);
	free(rows->items);
}
