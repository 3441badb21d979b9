/*
 * Reads the streams' trees into the call ledger. BPF's figures only grow, so a window takes what
 * has been added since the last one, with each open call or wait counted up to the window's end.
 */
#include "tracing/internal.h"

#include <unistd.h>

#define REPLAY_PATIENCE_NS (500 * NS_PER_MS)
#define REPLAY_POLL_US 500

static bool is_wait(const struct call_node *node)
{
	return node->key.parent != NO_CALL_NODE && node->key.function_id < TRACE_GC;
}

/* With --tasks the hook enters calls that are no function's. */
static bool has_task_bit(const struct tracer *tracer, const struct call_node *node, uint64_t bit)
{
	return tracer->tasks && node->key.function_id & bit;
}

static struct hook_link *link_of_node(struct tracer *tracer, uint32_t index)
{
	while (tracer->env->shared.call_nodes[index].key.parent != NO_CALL_NODE)
		index = tracer->env->shared.call_nodes[index].key.parent;
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		const struct trace_stream *stream = &tracer->env->shared.streams[i];

		if (read_once(stream->thread_id) && stream->root_node == index)
			return hook_link_of(tracer, stream->image_id);
	}
	return NULL;
}

/* Once the node has its call, and its parent a graft. */
static void find_graft(struct tracer *tracer, uint32_t index)
{
	uint32_t *grafts = tracer->tasks->graft_of_node;
	const struct call_node *node = &tracer->env->shared.call_nodes[index];

	grafts[index] =
		has_task_bit(tracer, node, TASK_PLACE_BIT)
			? task_tallies_graft(tracer, link_of_node(tracer, index),
					     tracer->call_of_node[index] - 1, node->key.function_id)
			: grafts[node->key.parent];
}

/* The catalog's node for one of BPF's. A wait has that of the call which waits. */
static uint32_t call_of(struct tracer *tracer, uint32_t index)
{
	uint32_t *calls = tracer->call_of_node;
	const struct call_node *nodes = tracer->env->shared.call_nodes;
	VEC(uint32_t) unknown = { 0 };

	if (index == NO_CALL_NODE)
		return catalog_add_call(tracer->catalog, catalog_root_call(tracer->catalog),
					TRACE_TREE_FULL);
	for (uint32_t at = index; at != NO_CALL_NODE && !calls[at]; at = nodes[at].key.parent)
		vec_push(&unknown, at);
	while (unknown.count) {
		uint32_t at = unknown.items[--unknown.count];
		const struct call_key *key = &nodes[at].key;

		if (key->parent == NO_CALL_NODE)
			calls[at] = catalog_root_call(tracer->catalog) + 1;
		else if (is_wait(&nodes[at]) ||
			 has_task_bit(tracer, &nodes[at], TASK_PLACE_BIT | TASK_OWNER_BIT))
			calls[at] = calls[key->parent];
		else
			calls[at] = catalog_add_call(tracer->catalog, calls[key->parent] - 1,
						     key->function_id) +
				    1;
		if (tracer->tasks)
			find_graft(tracer, at);
	}
	free(unknown.items);
	return calls[index] - 1;
}

static struct call_key_in_window key_of(struct tracer *tracer, uint64_t thread_id, uint32_t node,
					uint32_t kind)
{
	const struct call_tasks *tasks = tracer->tasks;
	uint32_t call = call_of(tracer, node);

	return (struct call_key_in_window){ thread_id, call, kind,
					    tasks ? tasks->graft_of_node[node] : 0 };
}

struct reading {
	struct tracer *tracer;
	struct followed_thread *thread;
	struct thread_calls *calls;
	struct trace_stream stream; /* a copy, taken after its nodes were read */
	struct table sums;
	uint32_t first_tally;
	uint64_t first_function_id;
};

static void add(struct reading *reading, uint32_t node, uint32_t kind, struct call_amount amount)
{
	if (call_amount_is_empty(amount))
		return;

	struct call_key_in_window key = key_of(reading->tracer, reading->thread->id, node, kind);
	struct call_entry *sum = table_upsert(&reading->sums, &key);

	call_amount_add(&sum->amount, amount);
}

static void read_nodes(struct reading *reading, const struct trace_stream *stream)
{
	const struct call_node *nodes = reading->tracer->env->shared.call_nodes;

	for (uint32_t at = __atomic_load_n(&stream->newest_node, __ATOMIC_ACQUIRE);
	     at != NO_CALL_NODE; at = nodes[at].older) {
		if (has_task_bit(reading->tracer, &nodes[at], TASK_OWNER_BIT))
			reading->first_tally = (uint32_t)nodes[at].key.function_id;
		if (nodes[at].key.function_id >= TRACE_FIRST_FUNCTION)
			reading->first_function_id = nodes[at].key.function_id;
		add(reading, at, is_wait(&nodes[at]) ? nodes[at].key.function_id : TIME_CPU,
		    (struct call_amount){ read_once(nodes[at].time_ns),
					  read_once(nodes[at].call_cnt),
					  read_once(nodes[at].resume_cnt), nodes[at].longest });
	}
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	reading->stream = *stream;
}

static void add_segment(struct tracer *tracer, uint64_t thread_id, uint32_t node, uint32_t kind,
			uint64_t end_ns, uint64_t duration_ns)
{
	vec_push(&tracer->ledger.timeline,
		 (struct call_segment){ key_of(tracer, thread_id, node, kind), end_ns - duration_ns,
					duration_ns });
}

/* A call that never returned may well be its function's longest. */
static void read_open_calls(struct reading *reading, uint64_t open_ns)
{
	const struct call_node *nodes = reading->tracer->env->shared.call_nodes;
	struct call_span end = stream_position(&reading->stream);
	uint32_t at = stream_open_node(&reading->stream);

	end.time_ns += open_ns;
	for (uint32_t depth = reading->stream.depth; depth && nodes[at].key.parent; depth--) {
		add(reading, at, TIME_CPU,
		    (struct call_amount){ .longest = span_since_entry(&nodes[at], end) });
		at = nodes[at].key.parent;
	}
}

/* The time that BPF has not put in a node yet. */
static void read_open_time(struct reading *reading, uint64_t until_ns, bool is_last)
{
	const struct trace_stream *stream = &reading->stream;
	const struct stream_wait *wait = &stream->last_wait;
	const struct pause_clock *pauses = stream->real_end_ns
						   ? &stream->pauses_at_end
						   : &reading->thread->process->slot->trace.pauses;
	uint64_t end_ns = stream->real_end_ns ? min_u64(stream->real_end_ns, until_ns) : until_ns;
	uint64_t open_ns = excess_u64(traced_time_ns(pauses, end_ns), stream->last_ns);
	uint32_t open_kind = wait->is_open ? wait->kind : TIME_CPU;

	add(reading, stream->node, open_kind, (struct call_amount){ open_ns, wait->is_open });
	if (wait->time_ns && !wait->is_open)
		add(reading, wait->node, wait->kind, (struct call_amount){ wait->time_ns, 1 });
	for (uint32_t kind = 0; kind < TIME_KIND_SLOTS; kind++)
		add(reading, NO_CALL_NODE, kind, (struct call_amount){ stream->unplaced_ns[kind] });
	if (is_last)
		read_open_calls(reading, open_ns);

	const struct trace_control *control = &reading->tracer->env->shared.control->trace;

	if (!is_last || control->timeline_cnt >= control->timeline_capacity)
		return;
	if (wait->time_ns && !wait->is_open)
		add_segment(reading->tracer, stream->thread_id, wait->node, wait->kind,
			    wait->real_end_ns, wait->time_ns);
	add_segment(reading->tracer, stream->thread_id, stream->node, open_kind, end_ns, open_ns);
}

/* With only function__return, a call that never returned has not been counted. */
static void read_unreturned_calls(struct reading *reading)
{
	const struct trace_stream *stream = &reading->stream;
	uint32_t node = stream_open_node(stream);

	for (uint32_t depth = stream->depth; depth > reading->thread->slot->predating_frame_cnt;
	     depth--) {
		add(reading, node, TIME_CPU, (struct call_amount){ .call_cnt = 1 });
		node = reading->tracer->env->shared.call_nodes[node].key.parent;
	}
}

static struct call_cost call_cost_of(const struct tracer *tracer, struct hook_call_cost measured)
{
	struct call_cost cost = { tick_clock_ns(&tracer->clock, measured.inner_ticks),
				  tick_clock_ns(&tracer->clock, measured.outer_ticks) };
	double added_ns = cost.inner_ns + cost.outer_ns;

	if (added_ns > 0)
		cost.most_share =
			added_ns / (added_ns + tick_clock_ns(&tracer->clock, measured.plain_ticks));
	return cost;
}

#define grown(member) take_growth(stream->member, (uint64_t *)&followed->counted_totals.member)

static void enter_totals(struct reading *reading, struct followed_stream *followed)
{
	struct tracer *tracer = reading->tracer;
	const struct trace_stream *stream = &reading->stream;
	struct followed_process *process = reading->thread->process;
	const struct hook_status *hook =
		stream->real_end_ns ? &stream->hook_at_end : &process->slot->trace.hook;
	struct thread_calls *calls = reading->calls;

	calls->overhead_ns += grown(overhead_ns);
	__sync_fetch_and_add(&reading->tracer->env->shared.control->lost[LOSS_EVENTS_UNREAD],
			     grown(ignored_cnt));
	calls->stolen_ns += grown(stolen_ns);
	tracer->ledger.sample_cnt += grown(sample_cnt);
	tracer->ledger.inner_probe_sample_cnt += grown(probe_sample_cnts[true]);
	tracer->ledger.outer_probe_sample_cnt += grown(probe_sample_cnts[false]);
	for (int i = 0; i < GC_GENERATION_SLOTS; i++) {
		struct gc_pauses more = { grown(gc_pauses[i].count), grown(gc_pauses[i].total_ns),
					  stream->gc_pauses[i].longest_ns };

		if (more.count)
			gc_pauses_add(&calls->gc_pauses[i], &more);
	}
	traced_of(tracer, process)->coverage.was_traced = true;
	if (hook->phase != HOOK_ABSENT)
		calls->cost = call_cost_of(tracer, hook->call_cost);
	if (stream->is_displaced)
		tracer_note_gap(reading->tracer, GAP_DISPLACED, process);
	if (stream->real_end_ns && stream->image_id != traced_of(tracer, process)->image.image_id)
		gaps_check_hook(reading->tracer, process, hook);

	uint32_t last_node = stream->depth ? stream->node : stream->last_entered_node;

	/* With only function__return, the walk at the end knows better. */
	if (last_node != NO_CALL_NODE && (stream->is_timed || !calls->has_last_call)) {
		calls->last_call = call_of(reading->tracer, last_node);
		calls->has_last_call = true;
	}
}

static void enter_growth(struct reading *reading, struct followed_stream *followed)
{
	table_for_each(const struct call_entry, sum, &reading->sums) {
		struct call_amount *counted =
			&((struct call_entry *)table_upsert(&followed->counted, &sum->key))->amount;
		struct call_amount growth = {
			take_growth(sum->amount.time_ns, &counted->time_ns),
			take_growth(sum->amount.call_cnt, &counted->call_cnt),
			take_growth(sum->amount.resume_cnt, &counted->resume_cnt),
		};

		if (take_growth(sum->amount.longest.time_ns, (uint64_t *)&counted->longest.time_ns))
			growth.longest = sum->amount.longest;
		reading->calls->has_any |= growth.time_ns || growth.call_cnt;
		call_ledger_add(&reading->tracer->ledger, reading->tracer->catalog, sum->key,
				growth);
	}
}

static void enter_tallies(const struct reading *reading, struct followed_stream *followed,
			  uint64_t until_ns)
{
	struct tally_reading tallies = {
		.link = hook_link_of(reading->tracer, reading->stream.image_id),
		.thread_id = reading->thread->id,
		.first_tally = reading->first_tally,
		.end_ns = min_u64(reading->stream.real_end_ns ?: NEVER_NS, until_ns),
		.counted = &followed->counted_tallies,
	};

	if (hook_link_tasks(tallies.link) && tallies.first_tally)
		task_tallies_read(reading->tracer, &tallies);
}

void followed_stream_free(struct followed_stream *stream)
{
	if (!stream)
		return;
	table_clear(&stream->counted);
	table_clear(&stream->counted_tallies);
	free(stream);
}

static struct followed_thread *thread_of(const struct tracer *tracer, uint32_t index)
{
	uint64_t id =
		__atomic_load_n(&tracer->env->shared.streams[index].thread_id, __ATOMIC_ACQUIRE);

	return id ? thread_by_id(tracer->table, id) : NULL;
}

static void collect(struct tracer *tracer, uint32_t index, struct followed_thread *thread,
		    uint64_t until_ns, bool is_last)
{
	struct followed_stream **followed = &tracer->stream_in_slot[index];
	struct reading reading = { .tracer = tracer,
				   .thread = thread,
				   .calls = &traced_thread(tracer, thread->id)->calls,
				   .sums = TABLE_OF(struct call_entry) };

	if (!*followed)
		*followed = alloc_copy(&(struct followed_stream){ TABLE_OF(struct call_entry),
								  task_tallies_new_counted() },
				       sizeof(**followed));
	read_nodes(&reading, &tracer->env->shared.streams[index]);
	if (reading.stream.is_timed)
		read_open_time(&reading, until_ns, is_last);
	else if (reading.stream.real_end_ns && is_last)
		read_unreturned_calls(&reading);
	gaps_note_first_function(tracer, reading.stream.image_id, reading.first_function_id);
	enter_totals(&reading, *followed);
	enter_growth(&reading, *followed);
	enter_tallies(&reading, *followed, until_ns);
	table_clear(&reading.sums);
	tracer->has_traced = true;
}

/* Returns whether it got them all: BPF may be in the middle of writing one. */
static bool read_timeline(struct tracer *tracer)
{
	const struct trace_control *control = &tracer->env->shared.control->trace;
	uint64_t count = min_u64(read_once(control->timeline_cnt), control->timeline_capacity);
	uint64_t *read_cnt = &tracer->timeline_read_cnt;

	for (; *read_cnt < count; ++*read_cnt) {
		const struct timeline_entry *entry = &tracer->env->shared.timeline[*read_cnt];

		if (!__atomic_load_n(&entry->thread_id, __ATOMIC_ACQUIRE))
			return false;
		add_segment(tracer, entry->thread_id, entry->node, entry->kind, entry->real_end_ns,
			    entry->duration_ns);
	}
	return true;
}

static struct event_buffer *buffer_of(struct tracer *tracer, const struct trace_stream *stream)
{
	return hook_link_buffer(hook_link_of(tracer, stream->image_id),
				read_once(stream->buffer_addr));
}

void streams_ask_for_lost_stacks(struct tracer *tracer)
{
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		const struct trace_stream *stream = &tracer->env->shared.streams[i];
		struct event_buffer *buffer =
			read_once(stream->awaits_reset) ? buffer_of(tracer, stream) : NULL;

		if (buffer)
			write_once(buffer->wants_reset, true);
	}
}

/* A thread that was killed, or left by exit or exec, had no chance to send its last events. */
static void replay_leftovers(struct tracer *tracer, uint32_t index,
			     struct followed_process *process)
{
	struct trace_stream *stream = &tracer->env->shared.streams[index];

	if (!stream->buffer_addr || stream->is_flushed || stream->hook_at_end.phase >= HOOK_LEFT)
		return;

	const struct event_buffer *buffer = buffer_of(tracer, stream);

	if (!buffer) {
		tracer_note_gap(tracer, GAP_UNANSWERED, process);
		return;
	}

	uint64_t count = read_once(buffer->head.written_cnt) - stream->replayed_cnt;
	uint64_t first = stream->replayed_cnt % EVENT_BATCH_CNT;

	stream->buffer_addr = 0;
	if (count &&
	    (count > EVENT_BATCH_CNT - first ||
	     !probe_replay_leftovers(tracer->env->probe, index, buffer->events + first, count)))
		__sync_fetch_and_add(&tracer->env->shared.control->lost[LOSS_EVENTS_UNREAD],
				     min_u64(count, EVENT_BATCH_CNT));
}

void streams_collect_ended(struct tracer *tracer)
{
	uint64_t stop_ns = tracer->env->shared.control->trace.stop_ns;

	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		const struct trace_stream *stream = &tracer->env->shared.streams[i];
		struct followed_thread *thread =
			__atomic_load_n(&stream->real_end_ns, __ATOMIC_ACQUIRE)
				? thread_of(tracer, i)
				: NULL;

		if (!thread)
			continue;
		replay_leftovers(tracer, i, thread->process);
		/* The timeline names nodes, which are about to be used again. */
		while (!read_timeline(tracer))
			usleep(REPLAY_POLL_US);
		collect(tracer, i, thread, stop_ns ? stop_ns : NEVER_NS, true);
		for (uint32_t at = stream->newest_node; at != NO_CALL_NODE;
		     at = tracer->env->shared.call_nodes[at].older)
			tracer->call_of_node[at] = 0;
		followed_stream_free(tracer->stream_in_slot[i]);
		tracer->stream_in_slot[i] = NULL;
		probe_free_stream(tracer->env->probe, i);
	}
}

void streams_collect_all(struct tracer *tracer, uint64_t until_ns, bool is_last)
{
	streams_collect_ended(tracer);
	read_timeline(tracer);
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		struct followed_thread *thread = thread_of(tracer, i);

		if (thread && thread->process->slot)
			collect(tracer, i, thread, until_ns, is_last);
	}
}

static bool is_replayed(const struct trace_stream *stream, uint64_t moment_ns)
{
	return !read_once(stream->buffer_addr) || read_once(stream->real_end_ns) ||
	       read_once(stream->last_wait.is_open) ||
	       read_once(stream->real_caught_up_ns) >= moment_ns;
}

void streams_await_replay(const struct tracer *tracer, uint64_t moment_ns)
{
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		while (!is_replayed(&tracer->env->shared.streams[i], moment_ns) &&
		       monotonic_ns() < moment_ns + REPLAY_PATIENCE_NS)
			usleep(REPLAY_POLL_US);
	}
}
