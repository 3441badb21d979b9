#include "recorder/history.h"

#include "util/duration.h"

/* The recorder keeps an ended thread in the memory of about twice as many. */
#define ENTRIES_PER_ENDED_THREAD 8

struct reading {
	const struct recorder *recorder;
	const struct followed_process *only;
	struct table open_starts;
	entry_list entries;
};

struct open_start {
	uint64_t key; /* a thread's id */
	uint64_t start_ns;
};

void history_choose_options(const struct flight_options *flight, struct probe_options *out)
{
	const struct trigger_list *triggers = &flight->triggers;

	out->flight.history_capacity = flight->history_bytes / sizeof(struct history_entry);
	out->flight.drains_history = flight->makes_timeline;
	out->flight.has_triggers = triggers->count;
	for (int kind = 0; kind < EPISODE_KIND_CNT; kind++)
		out->flight.limit_ns[kind] =
			trigger_list_limit_ns(triggers, (enum incident_kind)kind);
	for (size_t i = 0; i < triggers->count; i++)
		out->watches_signals |= triggers->items[i].kind == INCIDENT_CRASH;
}

static uint64_t capacity_of(const struct recorder *recorder)
{
	return recorder->shared.settings.history_capacity;
}

/* One more than the newest entry's number. */
static uint64_t count_entries(const struct recorder *recorder)
{
	return read_once(recorder->shared.control->history.entry_cnt);
}

static bool is_overwritten(const struct recorder *recorder, uint64_t number)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return number + capacity_of(recorder) < count_entries(recorder);
}

/* Returns false for one that is being written, or has been overwritten. */
static bool read_entry(const struct recorder *recorder, uint64_t number, struct history_entry *out)
{
	const struct history_entry *source =
		&recorder->shared.history[number % capacity_of(recorder)];

	if (__atomic_load_n(&source->serial, __ATOMIC_ACQUIRE) != (uint32_t)(number + 1))
		return false;
	*out = *source;
	return !is_overwritten(recorder, number);
}

void history_drain(struct recorder *recorder)
{
	struct control *control = recorder->shared.control;
	uint64_t number = control->history.drained_cnt;
	struct history_entry entry;

	if (!recorder->options.flight.makes_timeline)
		return;
	/* A writer is never held up for long, so this waits for one. */
	for (uint64_t end = count_entries(recorder); number < end;) {
		if (read_entry(recorder, number, &entry)) {
			vec_push(&recorder->drained_history, entry);
			number++;
		} else if (is_overwritten(recorder, number)) {
			control->lost[LOSS_TIMELINE_FULL]++;
			number++;
		}
	}
	write_once(control->history.drained_cnt, number);
}

void history_end_window(struct recorder *recorder)
{
	size_t kept_cnt = 0;

	vec_for_each(entry, &recorder->drained_history) {
		if (entry->end_ns > recorder->last_cut_ns)
			recorder->drained_history.items[kept_cnt++] = *entry;
	}
	recorder->drained_history.count = kept_cnt;
}

struct history_start history_start(const struct recorder *recorder, uint64_t now_ns)
{
	uint64_t wanted_ns = max_u64(excess_u64(now_ns, recorder->options.flight.history_ns),
				     recorder->start_ns);
	uint64_t room_ns = recorder->history_floor_ns;
	struct history_entry oldest;

	/* A timeline's entries go into its windows. */
	if (!capacity_of(recorder) || recorder->options.flight.makes_timeline)
		return (struct history_start){ UINT64_MAX };
	/* Nothing that was overwritten can have ended after the oldest entry was written. */
	while (count_entries(recorder) > capacity_of(recorder)) {
		if (read_entry(recorder, count_entries(recorder) - capacity_of(recorder),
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

uint64_t history_limit_ended_threads(struct recorder *recorder)
{
	size_t room_cnt = capacity_of(recorder) / ENTRIES_PER_ENDED_THREAD;
	VEC(uint64_t) ends_ns = { 0 };

	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		if (room_cnt && entry->thread->fully_counted)
			vec_push(&ends_ns, entry->thread->slot->clock.since_ns);
	}
	if (ends_ns.count > room_cnt) {
		vec_sort(&ends_ns, latest_first);
		recorder->history_floor_ns =
			max_u64(recorder->history_floor_ns, ends_ns.items[room_cnt]);
	}
	free(ends_ns.items);
	return history_start(recorder, recorder->last_cut_ns).at_ns;
}

/* Newest first, so that what BPF overwrites meanwhile is older than all that was read. */
static void visit_entries(const struct recorder *recorder, uint64_t from_ns,
			  void (*visit)(void *context, const struct history_entry *), void *context)
{
	struct history_entry entry;

	if (recorder->options.flight.makes_timeline) {
		vec_for_each(drained, &recorder->drained_history)
			visit(context, drained);
		return;
	}
	for (uint64_t number = count_entries(recorder);
	     number-- && !is_overwritten(recorder, number);) {
		if (read_entry(recorder, number, &entry) && entry.end_ns > from_ns)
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
	const struct thread_by_id *known =
		table_find(&reading->recorder->threads, &entry->thread_id);
	const struct open_start *open = table_find(&reading->open_starts, &entry->thread_id);

	/* One that was written after the open ones were read has their time again. */
	if (known && is_wanted(reading, known->thread) &&
	    (!open || entry->start_ns < open->start_ns || entry->kind == TIME_GC_PAUSE))
		vec_push(&reading->entries, *entry);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct history_entry *a = left, *b = right;

	return compare_numbers(a->thread_id, b->thread_id) ?: compare_numbers(a->start_ns, b->start_ns) ?: compare_numbers(a->end_ns, b->end_ns);
}

entry_list history_read(struct recorder *recorder, uint64_t from_ns,
			const struct followed_process *only)
{
	struct reading reading = { recorder, only, TABLE_OF(struct open_start) };

	blocked_threads_read(recorder);
	table_for_each(struct thread_by_id, entry, &recorder->threads) {
		if (is_wanted(&reading, entry->thread))
			read_open_entries(&reading, entry->thread);
	}
	history_drain(recorder);
	visit_entries(recorder, from_ns, take_entry, &reading);
	/* BPF sends a stack before any entry has it. */
	probe_read_records(recorder->probe);
	vec_sort(&reading.entries, by_thread_and_start);
	table_clear(&reading.open_starts);
	return reading.entries;
}

struct stack_visitor {
	void (*visit)(void *context, uint64_t stack_id);
	void *context;
};

static void visit_stacks(void *context, const struct history_entry *entry)
{
	const struct stack_visitor *visitor = context;

	visitor->visit(visitor->context, entry->stack_id);
}

void history_visit_stacks(const struct recorder *recorder,
			  void (*visit)(void *context, uint64_t stack_id), void *context)
{
	struct stack_visitor visitor = { visit, context };

	if (!capacity_of(recorder))
		return;
	table_for_each(struct thread_by_id, entry, &recorder->threads)
		visit(context, entry->thread->slot->watch.signal_stack_id);
	visit_entries(recorder, history_start(recorder, monotonic_ns()).at_ns, visit_stacks,
		      &visitor);
}
