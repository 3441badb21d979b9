#include "recorder/ledger.h"

/* Scaling fewer to their total favours the shortest waits, which are the likeliest to be among
 * them. */
#define FAIR_WAIT_CNT 16

struct entry {
	struct counter_key key;
	struct counter counter;
};

/* One measured total, and the entries that share it. */
struct account {
	struct counter_key key; /* with no stack */
	uint64_t total_ns;
	struct split measured;
	struct split sampled;
	uint64_t sampled_wait_cnt;
};

void ledger_init(struct ledger *ledger)
{
	ledger->counters = TABLE_OF(struct entry);
	ledger->accounts = TABLE_OF(struct account);
}

void ledger_clear(struct ledger *ledger)
{
	table_clear(&ledger->counters);
	table_clear(&ledger->accounts);
}

struct counter_key ledger_account_key(const struct counter_key *entry_key)
{
	struct counter_key key = { .thread_id = entry_key->thread_id, .kind = entry_key->kind };

	/* Without probes, GC has no total of its own: it is a share of the time on a CPU. */
	if (key.kind == TIME_GC_INFERRED)
		key.kind = TIME_CPU;
	if (key.kind == TIME_GC_PROBED)
		key.gc_generation = entry_key->gc_generation;
	return key;
}

static struct account *account_of(struct ledger *ledger, const struct counter_key *entry_key)
{
	struct counter_key key = ledger_account_key(entry_key);

	return table_upsert(&ledger->accounts, &key);
}

static uint64_t sample_weight(const struct counter_key *key, const struct counter *counter)
{
	return key->kind <= TIME_GC_INFERRED ? counter->event_cnt : counter->sampled_ns;
}

void ledger_add_counter(struct ledger *ledger, const struct counter_key *key,
			const struct counter *counter)
{
	struct entry *entry = table_upsert(&ledger->counters, key);
	struct account *account = account_of(ledger, key);

	entry->counter.event_cnt += counter->event_cnt;
	entry->counter.measured_ns += counter->measured_ns;
	entry->counter.sampled_ns += counter->sampled_ns;
	entry->counter.longest_ns = max_u64(entry->counter.longest_ns, counter->longest_ns);
	account->sampled_wait_cnt += counter->sampled_ns ? counter->event_cnt : 0;
	account->measured.weight_sum += counter->measured_ns;
	account->sampled.weight_sum += sample_weight(key, counter);
}

void ledger_add_total(struct ledger *ledger, uint32_t thread_id, enum time_kind kind,
		      uint32_t gc_generation, uint64_t time_ns)
{
	struct counter_key key = { 0, thread_id, kind, gc_generation };

	if (time_ns)
		account_of(ledger, &key)->total_ns += time_ns;
}

void ledger_add_ledger(struct ledger *ledger, const struct ledger *more)
{
	table_for_each(const struct entry, entry, &more->counters)
		ledger_add_counter(ledger, &entry->key, &entry->counter);
	table_for_each(const struct account, account, &more->accounts)
		account_of(ledger, &account->key)->total_ns += account->total_ns;
}

void ledger_visit_stacks(const struct ledger *ledger,
			 void (*visit)(void *context, uint64_t stack_id), void *context)
{
	table_for_each(const struct entry, entry, &ledger->counters)
		visit(context, entry->key.stack_id);
}

void ledger_settle(struct ledger *ledger, void (*take)(void *context, const struct ledger_share *),
		   void *context)
{
	table_for_each(const struct entry, entry, &ledger->counters) {
		struct account *account = account_of(ledger, &entry->key);
		uint64_t measured_ns = min_u64(account->measured.weight_sum, account->total_ns);
		uint64_t sampled_ns = split_take(&account->sampled, account->total_ns - measured_ns,
						 sample_weight(&entry->key, &entry->counter));

		take(context,
		     &(struct ledger_share){
			     .key = entry->key,
			     .time_ns = sampled_ns + split_take(&account->measured, measured_ns,
								entry->counter.measured_ns),
			     .event_cnt = entry->counter.event_cnt,
			     .longest_step_ns = entry->counter.longest_ns,
			     .rests_on_samples = sampled_ns,
			     .rests_on_few_waits = entry->counter.sampled_ns &&
						   account->sampled_wait_cnt < FAIR_WAIT_CNT,
			     .is_only_sample = entry->key.kind <= TIME_GC_INFERRED &&
					       account->sampled.weight_sum == 1,
		     });
	}
	table_for_each(const struct account, account, &ledger->accounts) {
		uint64_t left_ns =
			account->total_ns - account->measured.given_ns - account->sampled.given_ns;

		if (left_ns)
			take(context,
			     &(struct ledger_share){ .key = account->key, .time_ns = left_ns });
	}
}
