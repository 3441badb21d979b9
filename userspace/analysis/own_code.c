#include "analysis/own_code.h"

#include "analysis/application.h"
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

enum aspect {
	ASPECT_FRAME,
	ASPECT_PEER,
	ASPECT_HOLDER,
};

/* An activity's time at one frame, on one peer or behind one holder. */
struct aspect_sum {
	struct aspect_key {
		struct activity_key activity;
		uint32_t aspect;
		uint32_t value;
	} key;
	uint64_t time_ns;
};

struct sums {
	const uint32_t *frames; /* from application_find_frames() */
	struct table entries;
	struct table aspects;
	uint64_t own_ns;
};

static bool is_counted(const struct profile *profile, const struct view *view,
		       const struct sample *sample)
{
	return state_is_busy(sample->key.state) && view_has_sample(view, profile, sample);
}

static uint64_t *aspect_time_ns(struct sums *sums, struct activity_key activity, enum aspect aspect,
				uint32_t value)
{
	struct aspect_sum *sum =
		table_upsert(&sums->aspects, &(struct aspect_key){ activity, aspect, value });

	return &sum->time_ns;
}

static void add_time(struct sums *sums, const struct stack_entry *stack,
		     const struct sample *sample, uint32_t library)
{
	const struct sample_labels *labels = &sample->key.labels;
	uint64_t time_ns = sample->time_ns;

	if (stack->function == NO_FUNCTION || !time_ns)
		return;

	struct activity_key activity = { table_intern(&sums->entries, &stack->function),
					 sample->key.state, library };
	struct own_entry *entry = table_at(&sums->entries, activity.entry);

	entry->is_remainder = stack->is_remainder && (entry->is_remainder || !entry->total_ns);
	entry->total_ns += time_ns;
	entry->state_ns[activity.state] += time_ns;
	entry->pool_cpu_ns += library ? time_ns : 0;
	sums->own_ns += time_ns;
	*aspect_time_ns(sums, activity, ASPECT_FRAME, stack->frame) += time_ns;
	if (labels->peer)
		*aspect_time_ns(sums, activity, ASPECT_PEER, labels->peer) += time_ns;
	if (labels->holder != ROOT_NODE)
		*aspect_time_ns(sums, activity, ASPECT_HOLDER, sums->frames[labels->holder]) +=
			time_ns + sample->carried_ns;
}

/* The line's wait for the pool stays in its time, but the pool's work says more. */
static void add_pool_share(struct sums *sums, const struct stack_entry *stack,
			   const struct pool_share *share)
{
	if (stack->function == NO_FUNCTION || !share->cpu_ns)
		return;
	add_time(sums, stack, &(struct sample){ { .state = STATE_CPU }, share->cpu_ns },
		 share->library);

	struct activity_key wait = { table_intern(&sums->entries, &stack->function),
				     STATE_LOCK_WAIT };

	*aspect_time_ns(sums, wait, ASPECT_FRAME, stack->frame) = 0;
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

static void keep_greatest(const struct aspect_sum *sum, uint32_t *value, uint64_t *time_ns)
{
	if (sum->time_ns > *time_ns) {
		*value = sum->key.value;
		*time_ns = sum->time_ns;
	}
}

static void find_activities(struct sums *sums)
{
	struct table activities = TABLE_OF(struct activity_sum);

	table_for_each(const struct aspect_sum, part, &sums->aspects) {
		struct activity_sum *sum = table_upsert(&activities, &part->key.activity);
		struct activity *activity = &sum->activity;

		activity->state = sum->key.state;
		activity->library = sum->key.library;
		if (part->key.aspect == ASPECT_PEER) {
			keep_greatest(part, &activity->peer, &activity->peer_ns);
		} else if (part->key.aspect == ASPECT_HOLDER) {
			keep_greatest(part, &activity->holder, &activity->holder_ns);
		} else {
			activity->time_ns += part->time_ns;
			keep_greatest(part, &activity->frame, &activity->frame_ns);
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

/* Frees the sums. */
static own_entries list_entries(struct sums *sums)
{
	own_entries entries = { 0 };

	find_activities(sums);
	table_for_each(const struct own_entry, entry, &sums->entries) {
		if (!entry->is_remainder ||
		    entry->total_ns >= sums->own_ns / 100 * REMAINDER_MIN_PERCENT)
			vec_push(&entries, *entry);
	}
	vec_sort(&entries, most_time_first);
	table_clear(&sums->entries);
	table_clear(&sums->aspects);
	return entries;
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
		clock_times_add(&code.busy, sample_times(sample));
	}

	struct stack_entry *stacks = entry_points_find(profile, owners, self_ns);
	uint32_t *frames = application_find_frames(profile, owners);
	struct sums entries = { frames, TABLE_OF(struct own_entry), TABLE_OF(struct aspect_sum) };
	struct sums endpoints = entries;

	table_for_each(const struct sample, sample, &profile->samples) {
		const struct sample_key *key = &sample->key;

		if (!is_counted(profile, view, sample))
			continue;
		add_time(&entries, &stacks[key->node], sample, 0);
		if (key->labels.endpoint && key->node != ROOT_NODE)
			add_time(&endpoints,
				 &(struct stack_entry){ key->labels.endpoint, frames[key->node] },
				 sample, 0);
	}
	vec_for_each(share, &code.pools.shares)
		add_pool_share(&entries, &stacks[share->node], share);
	code.entries = list_entries(&entries);
	code.endpoints = list_entries(&endpoints);
	free(frames);
	free(stacks);
	free(self_ns);
	return code;
}

void own_code_free(struct own_code *code)
{
	free(code->entries.items);
	free(code->endpoints.items);
	native_pools_free(&code->pools);
}
