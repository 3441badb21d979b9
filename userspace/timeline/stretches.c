#include "timeline/stretches.h"

#include "util/split.h"

/* In place of a kind. */
#define ANY_KIND TIME_NONE
/* In place of a pause's number, which counts from 1. */
#define NO_PAUSE 0
#define ANY_PAUSE UINT32_MAX
/* Less than this part of a period on a CPU, or waiting for one, is only a thread's waking up. */
#define SLIVER_RATIO 8

/* Stacks are lent only within one of these. */
struct pool {
	uint32_t is_in_spotlight;
	uint32_t pause;
	uint32_t kind;
};

enum lending {
	LENDS_TO_ITS_KIND,
	LENDS_TO_SLIVERS,
};

struct sighting {
	struct pool pool;
	struct stretch seen; /* at its end_ns */
};

struct layout {
	const struct spotlight *spotlight;
	uint64_t period_ns;
	enum time_kind spotlight_kind; /* that has most of its time */
	VEC(const struct history_entry *) pauses;
	VEC(struct sighting) sightings;
	stretch_list *out;
};

static bool is_in_spotlight(const struct spotlight *spotlight, uint64_t at_ns)
{
	return spotlight->start_ns <= at_ns && at_ns < spotlight->end_ns;
}

/* The index of the first pause that ends after the time. */
static size_t next_pause(const struct layout *layout, uint64_t at_ns)
{
	size_t low = 0, high = layout->pauses.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (layout->pauses.items[middle]->end_ns <= at_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct pool pool_at(const struct layout *layout, uint64_t at_ns, enum time_kind kind)
{
	struct pool pool = { is_in_spotlight(layout->spotlight, at_ns), NO_PAUSE, kind };
	size_t index = next_pause(layout, at_ns);

	if (kind > TIME_GC_INFERRED)
		return pool;
	pool.kind = TIME_CPU;
	if (index < layout->pauses.count && layout->pauses.items[index]->start_ns <= at_ns)
		pool.pause = index + 1;
	return pool;
}

static int compare_pools(const struct pool *a, const struct pool *b)
{
	return compare_numbers(a->is_in_spotlight, b->is_in_spotlight) ?: compare_numbers(a->pause, b->pause) ?: compare_numbers(a->kind, b->kind);
}

static int by_pool_and_time(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return compare_pools(&a->pool, &b->pool) ?: compare_numbers(a->seen.end_ns, b->seen.end_ns);
}

static void add_sighting(struct layout *layout, struct stretch seen, enum lending lending)
{
	struct pool pool = pool_at(layout, seen.end_ns - 1, seen.kind);
	bool is_gc = seen.kind == TIME_GC_PROBED || seen.kind == TIME_GC_INFERRED;

	if (lending != LENDS_TO_SLIVERS)
		vec_push(&layout->sightings, (struct sighting){ pool, seen });
	if (pool.pause && !pool.is_in_spotlight)
		vec_push(&layout->sightings,
			 (struct sighting){ { false, ANY_PAUSE, TIME_CPU }, seen });
	if (pool.is_in_spotlight && !is_gc && seen.stack_id)
		vec_push(&layout->sightings,
			 (struct sighting){ { true, NO_PAUSE, ANY_KIND }, seen });
}

static uint64_t slice_ns(const struct history_entry *entry)
{
	uint64_t sum_ns = 0;

	for (int i = 0; i < SLICE_KIND_CNT; i++)
		sum_ns += entry->slice_ns[i];
	return min_u64(sum_ns, entry->end_ns - entry->start_ns);
}

static bool ends_with_sample(const struct history_entry *entry)
{
	return entry->kind && entry->kind < TIME_GC_PAUSE;
}

static void add_sightings(struct layout *layout, const struct history_entry *entry)
{
	struct stretch seen = { 0, entry->end_ns, entry->stack_id, entry->kind,
				entry->gc_generation };

	if (ends_with_sample(entry))
		add_sighting(layout, seen, LENDS_TO_ITS_KIND);
	if (entry->kind <= TIME_GC_PAUSE)
		return;
	/* Only a drawn wait is like those that were skipped. */
	for (int part = 0; part < (entry->weight_ns ? WAIT_PART_CNT : 1); part++) {
		seen.kind = wait_part_kind(entry->kind, part);
		add_sighting(layout, seen, entry->weight_ns ? LENDS_TO_ITS_KIND : LENDS_TO_SLIVERS);
	}
}

/* NULL if the pool is empty. */
static const struct stretch *find_nearest(const struct layout *layout, struct pool pool,
					  uint64_t at_ns)
{
	const struct sighting *all = layout->sightings.items;
	struct sighting wanted = { pool, { .end_ns = at_ns } };
	size_t low = 0, high = layout->sightings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (by_pool_and_time(&all[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}

	const struct stretch *before =
		low && !compare_pools(&all[low - 1].pool, &pool) ? &all[low - 1].seen : NULL;
	const struct stretch *after =
		low < layout->sightings.count && !compare_pools(&all[low].pool, &pool)
			? &all[low].seen
			: NULL;

	return !after || (before && at_ns - before->end_ns < after->end_ns - at_ns) ? before
										    : after;
}

static void lend_stack(const struct layout *layout, struct stretch *part, struct pool pool)
{
	uint64_t middle_ns = part->start_ns + (part->end_ns - part->start_ns) / 2;
	const struct stretch *lender = find_nearest(layout, pool, middle_ns);
	bool is_sliver = (part->kind == TIME_CPU || part->kind == TIME_RUNQUEUE ||
			  part->kind == TIME_WAKING) &&
			 part->end_ns - part->start_ns < layout->period_ns / SLIVER_RATIO;

	if (!lender && pool.pause && !pool.is_in_spotlight)
		lender = find_nearest(layout, (struct pool){ false, ANY_PAUSE, TIME_CPU },
				      middle_ns);
	if (lender && part->kind == TIME_CPU) {
		part->kind = lender->kind;
		part->gc_generation = lender->gc_generation;
	}
	if (!lender && !pool.pause && pool.is_in_spotlight && is_sliver)
		lender = find_nearest(layout, (struct pool){ true, NO_PAUSE, ANY_KIND }, middle_ns);
	part->stack_id = lender ? lender->stack_id : 0;
}

static void take_sample(struct stretch *part, const struct history_entry *entry)
{
	part->stack_id = entry->stack_id;
	part->kind = entry->kind;
	part->gc_generation = entry->gc_generation;
	part->weight_ns = entry->weight_ns;
	part->is_event = true;
}

/* A collection that was timed has an account of its own. */
static void push_part(struct layout *layout, struct stretch part, struct pool pool)
{
	if (pool.pause) {
		part.kind = TIME_GC_PROBED;
		part.gc_generation = layout->pauses.items[pool.pause - 1]->gc_generation;
		part.account = ledger_account_of(part.kind, part.gc_generation);
	}
	vec_push(layout->out, part);
}

/* The first edge of the incident, or for time on a CPU of a collection, after the time. */
static uint64_t next_edge_ns(const struct layout *layout, uint64_t at_ns, enum time_kind kind)
{
	size_t index = next_pause(layout, at_ns);
	const struct history_entry *pause = kind == TIME_CPU && index < layout->pauses.count
						    ? layout->pauses.items[index]
						    : NULL;
	uint64_t edges_ns[] = { layout->spotlight->start_ns, layout->spotlight->end_ns,
				pause ? pause->start_ns : 0, pause ? pause->end_ns : 0 };
	uint64_t first_ns = UINT64_MAX;

	for (size_t i = 0; i < ARRAY_LEN(edges_ns); i++) {
		if (edges_ns[i] > at_ns)
			first_ns = min_u64(first_ns, edges_ns[i]);
	}
	return first_ns;
}

/* `sample` is the entry whose CPU sample has yet to find its place, or NULL. */
static void add_part(struct layout *layout, const struct history_entry *entry,
		     const struct history_entry **sample, enum time_kind kind, uint64_t start_ns,
		     uint64_t end_ns)
{
	struct pool sample_pool = pool_at(layout, entry->end_ns - 1, TIME_CPU);

	while (start_ns < end_ns) {
		struct pool pool = pool_at(layout, start_ns, kind);
		struct stretch part = {
			start_ns,
			min_u64(next_edge_ns(layout, start_ns, kind), end_ns),
			.kind = kind,
			.gil_holder_tag = kind == TIME_GIL ? entry->gil_holder_tag : 0,
			.account = ledger_account_of(kind, 0),
		};

		if (*sample && !compare_pools(&pool, &sample_pool)) {
			take_sample(&part, entry);
			*sample = NULL;
		} else if (kind != TIME_STOLEN) {
			lend_stack(layout, &part, pool);
		}
		push_part(layout, part, pool);
		start_ns = part.end_ns;
	}
}

/* Lower goes first. What the incident was made of goes inside it, and idle time outside. */
static int rank_of(const struct layout *layout, uint64_t start_ns, uint64_t end_ns,
		   enum time_kind kind)
{
	const struct spotlight *spotlight = layout->spotlight;
	bool has_start = start_ns < spotlight->start_ns && spotlight->start_ns < end_ns;
	bool has_end = start_ns < spotlight->end_ns && spotlight->end_ns < end_ns;

	if (has_end && !has_start)
		return kind == layout->spotlight_kind ? 0
		       : kind == TIME_EPOLL	      ? 3
						      : 1 + (kind != TIME_CPU);
	if (has_start && kind == layout->spotlight_kind)
		return 3;
	/* A sample is at the end. */
	return kind == TIME_EPOLL ? 0 : 1 + (kind == TIME_CPU);
}

#define RANK_CNT 4

static void lay_out_wait(struct layout *layout, const struct history_entry *entry, uint64_t at_ns)
{
	uint64_t length_ns = entry->end_ns - at_ns;
	uint64_t parts_ns[WAIT_PART_CNT] = { excess_u64(length_ns, (uint64_t)entry->queued_ns +
									   entry->waking_ns),
					     entry->queued_ns, entry->waking_ns };
	struct split split = { length_ns };
	bool is_first = true;

	for (int index = 0; index < WAIT_PART_CNT; index++) {
		/* With no wait, this is what a slice couldn't hold, as after a pause of the
		 * machine. */
		enum time_kind kind = entry->kind > TIME_GC_PAUSE
					      ? wait_part_kind(entry->kind, index)
					      : TIME_STOLEN;
		struct stretch part = { at_ns, at_ns + parts_ns[index], .kind = kind };

		if (!parts_ns[index])
			continue;
		if (kind != TIME_STOLEN) {
			part.stack_id = entry->stack_id;
			part.is_event = is_first && index != PART_WAKING;
			part.gil_holder_tag = kind == TIME_GIL ? entry->gil_holder_tag : 0;
		}
		if (kind != TIME_STOLEN && (entry->weight_ns || index == PART_WAKING)) {
			part.account = ledger_account_of(kind, 0);
			part.weight_ns = entry->weight_ns ? split_take(&split, entry->weight_ns,
								       parts_ns[index])
							  : parts_ns[index];
		}
		vec_push(layout->out, part);
		at_ns = part.end_ns;
		is_first = false;
	}
}

static void lay_out_entry(struct layout *layout, const struct history_entry *entry)
{
	const struct history_entry *sample = ends_with_sample(entry) ? entry : NULL;
	uint64_t slice_end_ns = entry->start_ns + slice_ns(entry), at_ns = entry->start_ns;

	for (int rank = 0; rank < RANK_CNT; rank++) {
		for (int i = 0; i < SLICE_KIND_CNT; i++) {
			uint64_t end_ns = min_u64(at_ns + entry->slice_ns[i], slice_end_ns);

			if (rank_of(layout, entry->start_ns, slice_end_ns, slice_kind(i)) != rank)
				continue;
			add_part(layout, entry, &sample, slice_kind(i), at_ns, end_ns);
			at_ns = end_ns;
		}
	}
	/* It keeps its weight, though it has no time to be drawn in. */
	if (sample) {
		struct stretch part = { at_ns, at_ns, .account = ACCOUNT_CPU };

		take_sample(&part, entry);
		push_part(layout, part, pool_at(layout, entry->end_ns - 1, TIME_CPU));
	}
	lay_out_wait(layout, entry, at_ns);
}

static uint64_t overlap_ns(const struct spotlight *spotlight, uint64_t start_ns, uint64_t end_ns)
{
	return excess_u64(min_u64(end_ns, spotlight->end_ns),
			  max_u64(start_ns, spotlight->start_ns));
}

/* Of the slices, each by its part inside. */
static enum time_kind find_spotlight_kind(const struct spotlight *spotlight,
					  const struct history_entry *entries, size_t entry_cnt)
{
	double sums_ns[SLICE_KIND_CNT] = { 0 };
	int best = 0;

	for (const struct history_entry *entry = entries; entry < entries + entry_cnt; entry++) {
		uint64_t all_ns = slice_ns(entry);
		uint64_t inside_ns =
			overlap_ns(spotlight, entry->start_ns, entry->start_ns + all_ns);

		for (int i = 0; inside_ns && i < SLICE_KIND_CNT; i++)
			sums_ns[i] +=
				(double)entry->slice_ns[i] * (double)inside_ns / (double)all_ns;
	}
	for (int i = 1; i < SLICE_KIND_CNT; i++) {
		if (sums_ns[i] > sums_ns[best] &&
		    !(spotlight->is_stall && slice_kind(i) == TIME_EPOLL))
			best = i;
	}
	return slice_kind(best);
}

void stretches_lay_out(const struct history_entry *entries, size_t entry_cnt,
		       const struct spotlight *spotlight, uint64_t period_ns, stretch_list *out)
{
	struct layout layout = { spotlight, period_ns,
				 find_spotlight_kind(spotlight, entries, entry_cnt), .out = out };
	const struct history_entry *end = entries + entry_cnt;

	for (const struct history_entry *entry = entries; entry < end; entry++) {
		/* One that was open may have ended since, and be here twice. */
		if (entry->kind == TIME_GC_PAUSE && layout.pauses.count &&
		    layout.pauses.items[layout.pauses.count - 1]->start_ns == entry->start_ns)
			layout.pauses.count--;
		if (entry->kind == TIME_GC_PAUSE)
			vec_push(&layout.pauses, entry);
	}
	for (const struct history_entry *entry = entries; entry < end; entry++)
		add_sightings(&layout, entry);
	if (spotlight->look.stack_id)
		add_sighting(&layout, spotlight->look, LENDS_TO_ITS_KIND);
	vec_sort(&layout.sightings, by_pool_and_time);
	for (const struct history_entry *entry = entries; entry < end; entry++) {
		if (entry->kind != TIME_GC_PAUSE)
			lay_out_entry(&layout, entry);
	}
	free(layout.pauses.items);
	free(layout.sightings.items);
}
