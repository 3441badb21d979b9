/* A cut moves all time up to one instant into the ledger. */
#include "recorder/native.h"

static void add_counter(struct recorder *recorder, struct counter_key key,
			const struct counter *counter)
{
	key.stack_id = native_resolve(recorder, key.stack_id);
	ledger_add_counter(&recorder->ledger, &key, counter);
}

static void take_counter(void *context, const struct counter_key *key,
			 const struct counter *counter)
{
	struct recorder *recorder = context;
	const struct thread_by_id *entry = table_find(&recorder->threads, &key->thread_id);

	if (entry && entry->thread->process->outside_since_ns)
		return;
	if (key->kind != TIME_GC_PAUSE)
		add_counter(recorder, *key, counter);
	else if (entry)
		gc_pauses_add(
			&entry->thread->events.gc_pauses[key->gc_generation % GC_GENERATION_SLOTS],
			&(struct gc_pauses){ counter->event_cnt, counter->measured_ns[0],
					     counter->longest_ns });
}

static void count_thread(struct recorder *recorder, struct followed_thread *thread, uint64_t cut_ns)
{
	/* The clock of a process that has left the scope runs on, in case it comes back. */
	bool counts = !thread->process->outside_since_ns;
	struct thread_clock clock;
	struct ledger discarded;

	ledger_init(&discarded);
	thread_read_clock(thread, &recorder->shared.control->epoch, &clock);
	clock.stack_id = native_resolve(recorder, clock.stack_id);
	thread_tally_cut(&thread->tally, thread->slot, &clock, recorder->last_cut_ns, cut_ns,
			 counts ? &recorder->ledger : &discarded);
	ledger_clear(&discarded);
	if (counts)
		thread->events.switch_cnt +=
			excess_u64(clock.switch_cnt, thread->counted_switch_cnt);
	thread->counted_switch_cnt = clock.switch_cnt;
	thread->fully_counted = thread->ended && clock.ended;
}

void cut_counters(struct recorder *recorder)
{
	recorder_look(recorder);

	uint64_t cut_ns = probe_switch_counters(recorder->probe);

	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		if (!entry->thread->fully_counted)
			thread_tally_read_gc(&entry->thread->tally, entry->thread->slot);
	}
	blocked_threads_read(recorder);
	probe_await_old_writers(recorder->probe);
	recorder_look(recorder);
	probe_drain_old_counters(recorder->probe, take_counter, recorder);
	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		if (!entry->thread->fully_counted)
			count_thread(recorder, entry->thread, cut_ns);
	}
	programs_cut(recorder);
	if (recorder->native)
		native_tidy(recorder);
	vec_for_each(process, &recorder->processes)
		(*process)->outside_since_ns =
			(*process)->has_left_scope ? (*process)->outside_since_ns ?: cut_ns : 0;
	recorder->needs_cut = false;
	recorder->last_cut_ns = cut_ns;
}
