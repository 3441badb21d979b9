/*
 * A cut moves all time up to one instant into the ledger. It flips BPF's two sets of counters,
 * waits until nothing writes to the old set, and drains that. Each thread's clock is then split at
 * the same instant.
 */
#include "sampling/internal.h"

static void release_loops(void *known)
{
	table_clear(&((struct process_loops *)known)->loops);
}

struct sampler *sampler_new(struct process_table *table, struct stack_store *store)
{
	struct sampler sampler = {
		.env = table->env,
		.table = table,
		.store = store,
		.thread_counts = side_table_new(sizeof(struct thread_counts), NULL),
		.process_loops = side_table_new(sizeof(struct process_loops), release_loops),
	};

	ledger_init(&sampler.ledger);
	return alloc_copy(&sampler, sizeof(sampler));
}

void sampler_free(struct sampler *sampler)
{
	ledger_clear(&sampler->ledger);
	side_table_free(sampler->thread_counts);
	side_table_free(sampler->process_loops);
	free(sampler->tasks.drawn.items);
	free(sampler);
}

const struct ledger *sampler_ledger(const struct sampler *sampler)
{
	return &sampler->ledger;
}

struct thread_counts *sampler_counts(const struct sampler *sampler, uint64_t thread_id)
{
	return side_table_get(sampler->thread_counts, thread_id);
}

static void add_counter(struct sampler *sampler, struct counter_key key,
			const struct counter *counter)
{
	key.stack_id = stacks_resolve(sampler->store, key.stack_id);
	ledger_add_counter(&sampler->ledger, &key, counter);
}

static void take_counter(void *context, const struct counter_key *key,
			 const struct counter *counter)
{
	struct sampler *sampler = context;
	const struct followed_thread *thread = thread_by_id(sampler->table, key->thread_id);

	if (thread && thread->process->outside_since_ns)
		return;
	if (key->kind != TIME_GC_PAUSE)
		add_counter(sampler, *key, counter);
	else if (thread)
		gc_pauses_add(&sampler_counts(sampler, thread->id)
				       ->events.gc_pauses[key->gc_generation % GC_GENERATION_SLOTS],
			      &(struct gc_pauses){ counter->event_cnt, counter->measured_ns[0],
						   counter->longest_ns });
}

static void count_thread(struct sampler *sampler, struct followed_thread *thread, uint64_t cut_ns)
{
	/* The clock of a process that has left the scope runs on, in case it comes back. */
	bool is_inside = !thread->process->outside_since_ns;
	struct thread_counts *counts = sampler_counts(sampler, thread->id);
	struct thread_clock clock;
	struct ledger discarded;

	ledger_init(&discarded);
	thread_read_clock(thread, &sampler->env->shared.control->epoch, &clock);
	clock.stack_id = stacks_resolve(sampler->store, clock.stack_id);
	thread_tally_cut(&counts->tally, thread->slot, &clock, sampler->env->last_cut_ns, cut_ns,
			 is_inside ? &sampler->ledger : &discarded);
	ledger_clear(&discarded);
	if (is_inside)
		counts->events.switch_cnt +=
			excess_u64(clock.switch_cnt, counts->counted_switch_cnt);
	counts->counted_switch_cnt = clock.switch_cnt;
	thread->fully_counted = thread->ended && clock.ended;
}

uint64_t sampler_begin_cut(struct sampler *sampler)
{
	uint64_t cut_ns = probe_switch_counters(sampler->env->probe);

	table_for_each(struct thread_by_id, entry, &sampler->table->threads) {
		if (!entry->thread->fully_counted)
			thread_tally_read_gc(&sampler_counts(sampler, entry->key)->tally,
					     entry->thread->slot);
	}
	blocked_threads_read(sampler->store);
	probe_await_old_writers(sampler->env->probe);
	return cut_ns;
}

void sampler_end_cut(struct sampler *sampler, uint64_t cut_ns)
{
	probe_drain_old_counters(sampler->env->probe, take_counter, sampler);
	table_for_each(struct thread_by_id, entry, &sampler->table->threads) {
		if (!entry->thread->fully_counted)
			count_thread(sampler, entry->thread, cut_ns);
	}
}

void sampler_end_window(struct sampler *sampler)
{
	ledger_clear(&sampler->ledger);
	side_table_prune(sampler->thread_counts, &sampler->table->threads);
	side_table_prune(sampler->process_loops, &sampler->table->process_ids);
}
