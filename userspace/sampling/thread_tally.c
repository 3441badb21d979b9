#include "sampling/thread_tally.h"

/* The totals before the open collection: see on_gc_done(). */
void thread_tally_read_gc(struct thread_tally *tally, const struct thread_slot *slot)
{
	const struct gc_clock *gc = &slot->gc;
	struct gc_clock *copy = &tally->gc_at_cut;

	for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++)
		copy->cpu_ns[generation] = read_once(gc->cpu_ns[generation]);
	copy->start_ns = __atomic_load_n(&gc->start_ns, __ATOMIC_SEQ_CST);
	copy->start_cpu_ns = read_once(gc->start_cpu_ns);
	copy->generation = read_once(gc->generation);
}

/* Returns how much of cpu_ns was GC. What doesn't fit now is counted at the next cut. */
static uint64_t count_gc(struct thread_tally *tally, uint64_t thread_id,
			 const struct thread_clock *clock, uint64_t cpu_ns, struct ledger *ledger)
{
	const struct gc_clock *gc = &tally->gc_at_cut;
	uint64_t all_gc_ns = 0;

	for (uint32_t generation = 0; generation < GC_GENERATION_SLOTS; generation++) {
		uint64_t so_far_ns = gc->cpu_ns[generation];

		if (gc->start_ns && gc->generation == generation)
			so_far_ns += excess_u64(clock->total_ns[TIME_CPU], gc->start_cpu_ns);

		uint64_t gc_ns = min_u64(excess_u64(so_far_ns, tally->counted_gc_ns[generation]),
					 cpu_ns - all_gc_ns);

		tally->counted_gc_ns[generation] += gc_ns;
		all_gc_ns += gc_ns;
		ledger_add_total(ledger, thread_id, TIME_GC_PROBED, generation, gc_ns);
	}
	return all_gc_ns;
}

static void count_last_wait(const struct thread_slot *slot, const struct thread_clock *clock,
			    const struct clock_step *step, struct ledger *ledger)
{
	struct wait_credit credit = wait_credit_of(clock, &slot->blocked);
	struct counter amount;

	if (!credit.weight_ns || !clock_step_waited_ns(step))
		return;
	counter_of_wait(&amount, &credit, step);
	ledger_add_counter(ledger,
			   &(struct counter_key){ credit.stack_id, slot->id, clock->wait_kind },
			   &amount);
}

/* Weight that found the counters full must keep its share, or the other stacks would swell. */
static void count_overflow(struct thread_tally *tally, const struct thread_slot *slot,
			   struct ledger *ledger)
{
	for (uint16_t kind = TIME_CPU; kind < TIME_KIND_SLOTS; kind++) {
		uint64_t weight_ns =
			read_once(slot->uncounted_ns[kind]) - tally->counted_overflow_ns[kind];
		struct counter_key key = { UNCOUNTED_STACK_ID, slot->id, kind,
					   kind == TIME_GC_INFERRED ? GC_GENERATION_UNKNOWN : 0 };

		/* Probed GC has its own total, which needs no weight to stay right. */
		if (!weight_ns || kind == TIME_GC_PAUSE || kind == TIME_GC_PROBED)
			continue;
		tally->counted_overflow_ns[kind] += weight_ns;
		ledger_add_counter(ledger, &key, &(struct counter){ .weight_ns = { weight_ns } });
	}
}

void thread_tally_cut(struct thread_tally *tally, const struct thread_slot *slot,
		      struct thread_clock *clock, uint64_t last_cut_ns, uint64_t cut_ns,
		      struct ledger *ledger)
{
	struct clock_step step;

	/* A thread that hasn't run since an earlier cut has been counted up to that one. */
	thread_clock_cut(clock, last_cut_ns, &step);
	thread_clock_cut(clock, cut_ns, &step);
	count_last_wait(slot, clock, &step, ledger);
	for (int kind = TIME_CPU; kind < TIME_KIND_SLOTS; kind++) {
		uint64_t time_ns = excess_u64(clock->total_ns[kind], tally->counted_ns[kind]);

		tally->counted_ns[kind] += time_ns;
		if (kind == TIME_CPU)
			time_ns -= count_gc(tally, slot->id, clock, time_ns, ledger);
		ledger_add_total(ledger, slot->id, kind, 0, time_ns);
	}
	count_overflow(tally, slot, ledger);
}
