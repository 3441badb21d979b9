/* Runs the threads' clocks, and adds time to the per-stack counters. */
#include "maps.bpf.h"
#include "timekeeping.h"

/* The kernel offers the helpers that read memory to GPL-compatible programs only. */
char LICENSE[] SEC("license") = "GPL";

const volatile struct settings settings;
struct control control;
__u32 slot_hints[SLOT_HINT_CNT];

/* Only one thread ever writes to a counter, as its id is in the key, so this needs no atomics. */
static __always_inline bool add_to_counter(void *map, const struct counter_key *key,
					   const struct counter *amount, __u32 epoch)
{
	static const struct counter zero;
	struct counter *counter = bpf_map_lookup_elem(map, key);

	if (!counter) {
		if (bpf_map_update_elem(map, key, &zero, BPF_NOEXIST))
			return false;
		if (__sync_fetch_and_add(&control.counter_cnt[epoch % 2], 1) >=
		    settings.counter_capacity / 2)
			wake_recorder();
		counter = bpf_map_lookup_elem(map, key);
	}
	if (counter)
		counter_add(counter, amount);
	return counter;
}

__noinline int count_time(struct thread_slot *thread, const struct counter_key *key,
			  const struct counter *amount, __u32 epoch)
{
	if (!thread || !key || !amount)
		return 0;
	/* Linux 6.1 takes no key straight from a global function's arguments. */
	struct counter_key own_key = *key;

	if (epoch % 2 ? add_to_counter(&odd_counters, &own_key, amount, 1)
		      : add_to_counter(&even_counters, &own_key, amount, 0))
		return 0;
	__sync_fetch_and_add(&control.lost[LOSS_COUNTERS_FULL], 1);
	for (int part = 0; part < WAIT_PART_CNT; part++)
		thread->uncounted_ns[time_slot(wait_part_kind(key->kind, part))] +=
			amount->measured_ns[part] + amount->weight_ns[part];
	return 0;
}
