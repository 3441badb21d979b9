/*
 * Reads the history's ring in place, while BPF goes on writing and overwriting it. An entry counts
 * only if its serial number was right before the copy, and the ring has not passed it since. What
 * is still open is not in the ring, and is taken from the threads' slots.
 */
#include "timeline/internal.h"

/* The recorder keeps an ended thread in the memory of about twice as many. */
#define ENTRIES_PER_ENDED_THREAD 8

struct reading {
	const struct timeline *timeline;
	const struct followed_process *only;
	struct table open_starts;
	entry_list entries;
};

struct open_start {
	uint64_t key; /* a thread's id */
	uint64_t start_ns;
};

struct timeline *timeline_new(struct process_table *table, struct stack_store *store,
			      uint64_t history_ns, bool fills_windows)
{
	struct timeline timeline = { table->env, table, store, history_ns, fills_windows };

	return alloc_copy(&timeline, sizeof(timeline));
}

void timeline_free(struct timeline *timeline)
{
	free(timeline->drained_history.items);
	free(timeline);
}

static uint64_t capacity_of(const struct timeline *timeline)
{
	return timeline->env->shared.settings.history_capacity;
}

/* One more than the newest entry's number. */
static uint64_t count_entries(const struct timeline *timeline)
{
	return read_once(timeline->env->shared.control->history.entry_cnt);
}

static bool is_overwritten(const struct timeline *timeline, uint64_t number)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return number + capacity_of(timeline) < count_entries(timeline);
}

/* Returns false for one that is being written, or has been overwritten. */
static bool read_entry(const struct timeline *timeline, uint64_t number, struct history_entry *out)
{
	const struct history_entry *source =
		&timeline->env->shared.history[number % capacity_of(timeline)];

	if (__atomic_load_n(&source->serial, __ATOMIC_ACQUIRE) != (uint32_t)(number + 1))
		return false;
	*out = *source;
	return !is_overwritten(timeline, number);
}

void history_drain(struct timeline *timeline)
{
	struct control *control = timeline->env->shared.control;
	uint64_t number = control->history.drained_cnt;
	struct history_entry entry;

	if (!timeline->fills_windows)
		return;
	/* A writer is never held up for long, so this waits for one. */
	for (uint64_t end = count_entries(timeline); number < end;) {
		if (read_entry(timeline, number, &entry)) {
			vec_push(&timeline->drained_history, entry);
			number++;
		} else if (is_overwritten(timeline, number)) {
			control->lost[LOSS_TIMELINE_FULL]++;
			number++;
		}
	}
	write_once(control->history.drained_cnt, number);
}

static void drop_closed_entries(struct timeline *timeline)
{
	size_t kept_cnt = 0;

	vec_for_each(entry, &timeline->drained_history) {
		if (entry->end_ns > timeline->env->last_cut_ns)
			timeline->drained_history.items[kept_cnt++] = *entry;
	}
	timeline->drained_history.count = kept_cnt;
}

struct history_start history_start(const struct timeline *timeline, uint64_t now_ns)
{
	uint64_t wanted_ns =
		max_u64(excess_u64(now_ns, timeline->history_ns), timeline->env->start_ns);
	uint64_t room_ns = timeline->history_floor_ns;
	struct history_entry oldest;

	/* A timeline's entries go into its windows. */
	if (!capacity_of(timeline) || timeline->fills_windows)
		return (struct history_start){ UINT64_MAX };
	/* Nothing that was overwritten can have ended after the oldest entry was written. */
	while (count_entries(timeline) > capacity_of(timeline)) {
		if (read_entry(timeline, count_entries(timeline) - capacity_of(timeline),
			       &oldest)) {
			room_ns = max_u64(room_ns, oldest.written_ns);
			break;
		}
	}
	return (struct history_start){ max_u64(room_ns, wanted_ns), room_ns > wanted_ns };
}

static int latest_first(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Shortens the history if it has too many ended threads. */
uint64_t history_end_window(struct timeline *timeline)
{
	size_t room_cnt = capacity_of(timeline) / ENTRIES_PER_ENDED_THREAD;
	VEC(uint64_t) ends_ns = { 0 };

	drop_closed_entries(timeline);
	table_for_each(struct thread_by_id, entry, &timeline->table->threads) {
		if (room_cnt && entry->thread->fully_counted)
			vec_push(&ends_ns, entry->thread->slot->clock.since_ns);
	}
	if (ends_ns.count > room_cnt) {
		vec_sort(&ends_ns, latest_first);
		timeline->history_floor_ns =
			max_u64(timeline->history_floor_ns, ends_ns.items[room_cnt]);
	}
	free(ends_ns.items);
	return history_start(timeline, timeline->env->last_cut_ns).at_ns;
}

/* Newest first, so that what BPF overwrites meanwhile is older than all that was read. */
static void visit_entries(const struct timeline *timeline, uint64_t from_ns,
			  void (*visit)(void *context, const struct history_entry *), void *context)
{
	struct history_entry entry;

	if (timeline->fills_windows && from_ns >= timeline->env->window_start_ns) {
		vec_for_each(drained, &timeline->drained_history)
			visit(context, drained);
		return;
	}
	for (uint64_t number = count_entries(timeline);
	     number-- && !is_overwritten(timeline, number);) {
		if (read_entry(timeline, number, &entry) && entry.end_ns > from_ns)
			visit(context, &entry);
	}
}

static bool is_wanted(const struct reading *reading, const struct followed_thread *thread)
{
	return reading->only ? thread->process == reading->only : !thread->process->has_left_scope;
}

/* What BPF would write if there were a cut now. */
static void close_open_entry(struct thread_slot *slot, uint64_t now_ns, entry_list *out)
{
	struct history_entry *open = &slot->history;
	struct clock_step step;

	thread_clock_cut(&slot->clock, now_ns, &step);

	struct wait_credit credit = wait_credit_of(&slot->clock, &slot->blocked);

	open->thread_id = slot->id;
	open->request_tag = slot->clock.resumed_ns ? slot->request_tag : 0;
	if (slot->clock.wait_kind == TIME_GIL && clock_step_waited_ns(&step))
		open->gil_holder_tag = slot->watch.gil_holder_tag;
	if (entry_add_wait(open, slot->clock.wait_kind, &step, &credit)) {
		vec_push(out, *open);
		entry_begin_next(open);
		open->thread_id = slot->id;
	}
	entry_add_run(open, &step);
	if (open->end_ns > open->start_ns)
		vec_push(out, *open);
}

static void read_open_entries(struct reading *reading, const struct followed_thread *thread)
{
	struct thread_slot slot;

	thread_read_slot(thread, &slot);
	if (slot.clock.ended || !slot.history.end_ns)
		return;

	uint64_t now_ns = monotonic_ns();

	((struct open_start *)table_upsert(&reading->open_starts, &thread->id))->start_ns =
		slot.history.start_ns;
	close_open_entry(&slot, now_ns, &reading->entries);
	if (slot.gc.start_ns && now_ns - slot.gc.start_ns >= HISTORY_PAUSE_MIN_NS)
		vec_push(&reading->entries, (struct history_entry){
						    .thread_id = thread->id,
						    .start_ns = slot.gc.start_ns,
						    .end_ns = now_ns,
						    .kind = TIME_GC_PAUSE,
						    .gc_generation = slot.gc.generation,
					    });
}

static void take_entry(void *context, const struct history_entry *entry)
{
	struct reading *reading = context;
	const struct followed_thread *thread =
		thread_by_id(reading->timeline->table, entry->thread_id);
	const struct open_start *open = table_find(&reading->open_starts, &entry->thread_id);

	/* One that was written after the open ones were read has their time again. */
	if (thread && is_wanted(reading, thread) &&
	    (!open || entry->start_ns < open->start_ns || entry->kind == TIME_GC_PAUSE))
		vec_push(&reading->entries, *entry);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct history_entry *a = left, *b = right;

	return compare_numbers(a->thread_id, b->thread_id) ?: compare_numbers(a->start_ns, b->start_ns) ?: compare_numbers(a->end_ns, b->end_ns);
}

entry_list history_read(struct timeline *timeline, uint64_t from_ns,
			const struct followed_process *only)
{
	struct reading reading = { timeline, only, TABLE_OF(struct open_start) };

	blocked_threads_read(timeline->store);
	table_for_each(struct thread_by_id, entry, &timeline->table->threads) {
		if (is_wanted(&reading, entry->thread))
			read_open_entries(&reading, entry->thread);
	}
	history_drain(timeline);
	visit_entries(timeline, from_ns, take_entry, &reading);
	/* BPF sends a stack before any entry has it. */
	probe_read_records(timeline->env->probe);
	vec_sort(&reading.entries, by_thread_and_start);
	table_clear(&reading.open_starts);
	return reading.entries;
}

static void mark_stack(void *store, const struct history_entry *entry)
{
	stacks_mark_used(store, entry->stack_id);
}

void history_mark_stacks(const struct timeline *timeline)
{
	if (!capacity_of(timeline))
		return;
	table_for_each(struct thread_by_id, entry, &timeline->table->threads)
		stacks_mark_used(timeline->store, entry->thread->slot->watch.signal_stack_id);
	visit_entries(timeline, history_start(timeline, monotonic_ns()).at_ns, mark_stack,
		      timeline->store);
}
