#include "analysis/own_code.h"

#include "analysis/entry_points.h"
#include "portable.h"

/* Of the application's time. With less of its own, main() or a middleware is no entry. */
#define REMAINDER_MIN_PERCENT 5

struct activity_key {
	uint32_t entry;
	uint32_t state;
	uint32_t library;
};

struct activity_sum {
	struct activity_key key;
	struct activity activity;
};

struct place_sum {
	struct place_key {
		struct activity_key activity;
		uint32_t frame;
	} key;
	uint64_t time_ns;
};

struct sums {
	const struct stack_entry *stacks;
	struct table entries;
	struct table places;
	uint64_t own_ns;
};

static bool is_counted(const struct profile *profile, const struct view *view,
		       const struct sample *sample)
{
	return state_is_busy(sample->key.state) && view_has_sample(view, profile, sample);
}

static void add_time(struct sums *sums, uint32_t node, enum thread_state state, uint32_t library,
		     uint64_t time_ns)
{
	const struct stack_entry *stack = &sums->stacks[node];

	if (stack->function == NO_FUNCTION || !time_ns)
		return;

	struct place_key key = { { table_intern(&sums->entries, &stack->function), state, library },
				 stack->frame };
	struct own_entry *entry = table_at(&sums->entries, key.activity.entry);

	entry->is_remainder = stack->is_remainder && (entry->is_remainder || !entry->total_ns);
	entry->total_ns += time_ns;
	entry->state_ns[state] += time_ns;
	entry->pool_cpu_ns += library ? time_ns : 0;
	sums->own_ns += time_ns;
	((struct place_sum *)table_upsert(&sums->places, &key))->time_ns += time_ns;
}

/* The line's wait for the pool stays in its time, but the pool's work says more. */
static void add_pool_share(struct sums *sums, const struct pool_share *share)
{
	const struct stack_entry *stack = &sums->stacks[share->node];

	if (stack->function == NO_FUNCTION || !share->cpu_ns)
		return;
	add_time(sums, share->node, STATE_CPU, share->library, share->cpu_ns);

	struct place_key wait = {
		{ table_intern(&sums->entries, &stack->function), STATE_LOCK_WAIT }, stack->frame
	};

	((struct place_sum *)table_upsert(&sums->places, &wait))->time_ns = 0;
}

static void rank_activity(struct own_entry *entry, struct activity next)
{
	for (int i = 0; i < ENTRY_ACTIVITY_CNT; i++) {
		struct activity held = entry->activities[i];

		if (next.time_ns > held.time_ns) {
			entry->activities[i] = next;
			next = held;
		}
	}
}

static void find_activities(struct sums *sums)
{
	struct table activities = TABLE_OF(struct activity_sum);

	table_for_each(const struct place_sum, place, &sums->places) {
		struct activity_sum *sum = table_upsert(&activities, &place->key.activity);

		sum->activity.state = sum->key.state;
		sum->activity.library = sum->key.library;
		sum->activity.time_ns += place->time_ns;
		if (place->time_ns > sum->activity.frame_ns) {
			sum->activity.frame = place->key.frame;
			sum->activity.frame_ns = place->time_ns;
		}
	}
	table_for_each(const struct activity_sum, sum, &activities)
		rank_activity(table_at(&sums->entries, sum->key.entry), sum->activity);
	table_clear(&activities);
}

static int most_time_first(const void *left, const void *right)
{
	const struct own_entry *a = left, *b = right;

	return compare_numbers(b->total_ns, a->total_ns) ?: compare_numbers(a->key, b->key);
}

struct own_code own_code_sum(const struct profile *profile, const struct view *view,
			     const uint8_t *owners)
{
	struct own_code code = { .pools = native_pools_find(profile, view) };
	uint64_t *self_ns = alloc_zeroed(profile->nodes.count, sizeof(*self_ns));

	table_for_each(const struct sample, sample, &profile->samples) {
		if (!is_counted(profile, view, sample))
			continue;
		self_ns[sample->key.node] += sample->time_ns;
		code.outside_ns += sample->time_ns;
		code.outside_cpu_ns += sample_times(sample).cpu_ns;
	}

	struct stack_entry *stacks = entry_points_find(profile, owners, self_ns);
	struct sums sums = { stacks, TABLE_OF(struct own_entry), TABLE_OF(struct place_sum) };

	table_for_each(const struct sample, sample, &profile->samples) {
		if (is_counted(profile, view, sample))
			add_time(&sums, sample->key.node, sample->key.state, 0, sample->time_ns);
	}
	vec_for_each(share, &code.pools.shares)
		add_pool_share(&sums, share);
	find_activities(&sums);
	table_for_each(const struct own_entry, entry, &sums.entries) {
		if (entry->is_remainder &&
		    entry->total_ns < sums.own_ns / 100 * REMAINDER_MIN_PERCENT)
			continue;
		vec_push(&code.entries, *entry);
		code.outside_ns -= entry->total_ns;
		code.outside_cpu_ns -= own_entry_cpu_ns(entry);
	}
	vec_sort(&code.entries, most_time_first);
	table_clear(&sums.entries);
	table_clear(&sums.places);
	free(stacks);
	free(self_ns);
	return code;
}

void own_code_free(struct own_code *code)
{
	free(code->entries.items);
	native_pools_free(&code->pools);
}
