/* Writes the ring of the flight recorder and the timeline. The oldest entries are overwritten. */
#include "flight.bpf.h"

static __always_inline struct history_entry *take_entry(__u32 *out_serial)
{
	__u64 number = __sync_fetch_and_add(&control.history.entry_cnt, 1);
	__u32 index = number % max_u64(settings.history_capacity, 1);
	struct history_entry *entry = bpf_map_lookup_elem(&history, &index);

	if (settings.drains_history &&
	    number - read_once(control.history.drained_cnt) >= settings.history_capacity / 2)
		wake_recorder();
	*out_serial = number + 1;
	return entry;
}

static __always_inline void publish(struct history_entry *entry, __u32 serial, __u64 thread_id)
{
	entry->thread_id = thread_id;
	entry->written_ns = bpf_ktime_get_ns();
	order_on_this_cpu();
	write_once(entry->serial, serial);
}

__noinline int history_write(const struct thread_slot *thread, const struct history_entry *source)
{
	__u32 serial;
	struct history_entry *entry = thread && source ? take_entry(&serial) : NULL;

	if (entry) {
		*entry = *source;
		entry->request_tag = thread->request_tag;
		publish(entry, serial, thread->id);
	}
	return 0;
}

/* The GC probes can be interrupted, so they keep out of the thread's open entry. */
__noinline int history_add_pause(const struct thread_slot *thread, __u64 start_ns, __u64 end_ns)
{
	if (!thread || !keeps_history() || end_ns - start_ns < HISTORY_PAUSE_MIN_NS)
		return 0;

	__u32 serial;
	struct history_entry *entry = take_entry(&serial);

	if (!entry)
		return 0;
	__builtin_memset(entry, 0, sizeof(*entry));
	entry->start_ns = start_ns;
	entry->end_ns = end_ns;
	entry->kind = TIME_GC_PAUSE;
	entry->gc_generation = thread->gc.generation;
	publish(entry, serial, thread->id);
	return 0;
}
