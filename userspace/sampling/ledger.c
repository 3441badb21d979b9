#include "sampling/ledger.h"

struct entry {
	struct counter_key key;
	struct counter counter;
};

/* A measured total, less what was measured at some stack. */
struct unplaced {
	struct counter_key key; /* with no stack */
	uint64_t total_ns;
	uint64_t placed_ns;
};

void ledger_init(struct ledger *ledger)
{
	ledger->counters = TABLE_OF(struct entry);
	ledger->unplaced = TABLE_OF(struct unplaced);
}

void ledger_clear(struct ledger *ledger)
{
	table_clear(&ledger->counters);
	table_clear(&ledger->unplaced);
}

enum account ledger_account_of(enum time_kind kind, uint32_t gc_generation)
{
	/* Without probes, GC has no total of its own: it is a share of the time on a CPU. */
	static const enum account accounts[TIME_KIND_SLOTS] = {
		[TIME_CPU] = ACCOUNT_CPU,	[TIME_GC_INFERRED] = ACCOUNT_CPU,
		[TIME_WAKING] = ACCOUNT_WAKING, [TIME_EPOLL] = ACCOUNT_SELECTOR,
		[TIME_POLL] = ACCOUNT_POLL,	[TIME_GIL] = ACCOUNT_GIL,
		[TIME_LOCK] = ACCOUNT_LOCK,	[TIME_IO] = ACCOUNT_IO,
		[TIME_SLEEP] = ACCOUNT_SLEEP,	[TIME_RUNQUEUE] = ACCOUNT_RUNQUEUE,
		[TIME_OTHER] = ACCOUNT_OTHER,
	};

	return kind == TIME_GC_PROBED ? ACCOUNT_GC + gc_generation % GC_GENERATION_SLOTS
				      : accounts[time_slot(kind)];
}

static struct unplaced *unplaced_of(struct ledger *ledger, uint64_t thread_id, enum time_kind kind,
				    uint32_t gc_generation)
{
	return table_upsert(&ledger->unplaced,
			    &(struct counter_key){ 0, thread_id, kind, gc_generation });
}

void ledger_add_counter(struct ledger *ledger, const struct counter_key *key,
			const struct counter *counter)
{
	struct counter own = *counter;

	/* Samples can show that wake-ups took more than was measured, so all of them are weights.
	 */
	own.weight_ns[PART_WAKING] += own.measured_ns[PART_WAKING];
	own.measured_ns[PART_WAKING] = 0;
	counter_add(&((struct entry *)table_upsert(&ledger->counters, key))->counter, &own);
	for (int part = 0; part < WAIT_PART_CNT; part++) {
		if (own.measured_ns[part])
			unplaced_of(ledger, key->thread_id, wait_part_kind(key->kind, part), 0)
				->placed_ns += own.measured_ns[part];
	}
}

void ledger_add_total(struct ledger *ledger, uint64_t thread_id, enum time_kind kind,
		      uint32_t gc_generation, uint64_t time_ns)
{
	if (time_ns)
		unplaced_of(ledger, thread_id, kind, gc_generation)->total_ns += time_ns;
}

void ledger_visit_stacks(const struct ledger *ledger,
			 void (*visit)(void *context, uint64_t stack_id), void *context)
{
	table_for_each(const struct entry, entry, &ledger->counters)
		visit(context, entry->key.stack_id);
}

static void visit_entry(const struct entry *entry,
			void (*take)(void *context, const struct ledger_row *), void *context)
{
	const struct counter *counter = &entry->counter;
	uint64_t event_cnt = counter->event_cnt;

	for (int part = 0; part < WAIT_PART_CNT; part++) {
		struct ledger_row measured = { entry->key, .longest_step_ns = counter->longest_ns };

		measured.key.kind = wait_part_kind(entry->key.kind, part);

		struct ledger_row sampled = measured;

		measured.time_ns = counter->measured_ns[part];
		sampled.weight_ns = counter->weight_ns[part];
		sampled.account = ledger_account_of(sampled.key.kind, sampled.key.gc_generation);
		/* Each wait is one event, in the first part that it has. A wake-up is no CPU
		 * sample. */
		if (part != PART_WAKING && (measured.time_ns || sampled.weight_ns)) {
			(sampled.weight_ns ? &sampled : &measured)->event_cnt = event_cnt;
			event_cnt = 0;
		}
		if (part == PART_BLOCKED) {
			struct ledger_row *row = measured.time_ns ? &measured : &sampled;

			row->wait_cnt = counter->wait_cnt;
			row->longest_wait_ns = counter->longest_wait_ns;
			row->carried_ns = counter->carried_ns;
		}
		if (measured.time_ns)
			take(context, &measured);
		if (sampled.weight_ns)
			take(context, &sampled);
	}
}

void ledger_visit_rows(const struct ledger *ledger,
		       void (*take)(void *context, const struct ledger_row *), void *context)
{
	table_for_each(const struct entry, entry, &ledger->counters)
		visit_entry(entry, take, context);
	table_for_each(const struct unplaced, unplaced, &ledger->unplaced) {
		struct ledger_row row = {
			unplaced->key,
			ledger_account_of(unplaced->key.kind, unplaced->key.gc_generation),
			.time_ns = excess_u64(unplaced->total_ns, unplaced->placed_ns),
		};

		if (row.time_ns)
			take(context, &row);
	}
}
