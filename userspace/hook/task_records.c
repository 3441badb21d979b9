#include "hook/task_records.h"

#include "hook/functions.h"

static __u32 free_record, free_spawn;

static struct task_spawn *spawn_at(__u32 index)
{
	return task_item(BLOCK_SPAWNS, index);
}

static __u32 *bucket_of(const void *key)
{
	return bucket_in(task_area()->buckets.records, hash_step(0, (__u64)key));
}

void records_begin(void)
{
	task_area()->record_cnt = task_area()->spawn_cnt = 1;
	free_record = free_spawn = 0;
}

void records_end_all(void)
{
	__u64 now_ticks = read_ticks();

	for (__u32 i = 1; i < task_area()->record_cnt; i++) {
		record_set_state(record_at(i), TASK_UNSEEN, 0, now_ticks);
		*bucket_of(record_at(i)->key) = 0;
	}
	records_begin();
}

struct task_record *record_find(const void *key)
{
	struct task_record *record = record_at(*bucket_of(key));

	while (record && record->key != key)
		record = record_at(record->next);
	return record;
}

struct task_record *record_add(const void *key)
{
	struct task_area *area = task_area();
	__u32 index = free_record ?: area->record_cnt, *bucket = bucket_of(key);
	struct task_record *record = task_new_item(BLOCK_RECORDS, index);

	if (!record)
		return NULL;
	if (free_record)
		free_record = record->next;
	*record = (struct task_record){
		.index = index, .next = *bucket, .key = key, .creator = UNKNOWN_PLACE
	};
	*bucket = index;
	if (index == area->record_cnt)
		__atomic_store_n(&area->record_cnt, index + 1, __ATOMIC_RELEASE);
	return record;
}

static void release_spawn(__u32 index)
{
	while (index && !--spawn_at(index)->user_cnt) {
		spawn_at(index)->next = free_spawn;
		free_spawn = index;
		index = spawn_at(index)->outer;
	}
}

void record_remove(struct task_record *record)
{
	__u32 *link = bucket_of(record->key);

	while (*link && record_at(*link) != record)
		link = &record_at(*link)->next;
	if (!*link)
		return;
	*link = record->next;
	write_once(record->state, TASK_NEW);
	release_spawn(record->spawn);
	record->next = free_record;
	free_record = record->index;
}

/* Calls aren't watched as they return: a later one at the same depth lacks the mark. */
static void close_returned_spawns(struct hook_thread *thread)
{
	for (__u32 index; (index = thread->tasks.open_spawn);) {
		const struct open_call *call = thread->bottom + spawn_at(index)->depth;

		if (call <= thread->top && call->place & PLACE_HAS_SPAWN)
			return;
		thread->tasks.open_spawn = spawn_at(index)->next;
		release_spawn(index);
	}
}

static __u32 open_spawn(struct hook_thread *thread, struct open_call *call, __u32 outer)
{
	struct task_area *area = task_area();
	__u32 index = free_spawn ?: area->spawn_cnt;

	if (!task_new_item(BLOCK_SPAWNS, index))
		return outer;
	if (free_spawn)
		free_spawn = spawn_at(index)->next;
	else
		area->spawn_cnt++;
	*spawn_at(index) = (struct task_spawn){
		.tally = tally_of(thread, place_of_open_call(thread, call)),
		.outer = outer,
		.user_cnt = 1,
		.depth = call - thread->bottom,
		.next = thread->tasks.open_spawn,
	};
	spawn_at(outer)->user_cnt++;
	call->place |= PLACE_HAS_SPAWN;
	thread->tasks.open_spawn = index;
	return index;
}

static bool is_of_asyncio(const struct open_call *call)
{
	return call->kind == OPEN_FRAME && role_of(call->id) == ROLE_IN_ASYNCIO;
}

void record_set_creator(struct hook_thread *thread, struct task_record *record)
{
	struct open_call *creator = thread->top;

	/* A task can be noticed only at the next event, when another builtin may be open. */
	while (creator->kind >= OPEN_BUILTIN)
		creator--;
	record->creator = place_of_open_call(thread, creator);
	close_returned_spawns(thread);

	struct open_call *call = creator;
	const struct open_call *spawning =
		thread->bottom + spawn_at(thread->tasks.open_spawn)->depth;

	while (call > spawning && (is_of_asyncio(call) || call->kind == OPEN_BUILTIN))
		call--;

	__u32 spawn = call == spawning ? thread->tasks.open_spawn : 0;

	while (call++ != creator) {
		if (is_of_asyncio(call))
			spawn = open_spawn(thread, call, spawn);
	}
	spawn_at(spawn)->user_cnt++;
	record->spawn = spawn;
}

static void count_elapsed(const struct task_record *record, __u64 elapsed_ticks)
{
	for (__u32 index = record->spawn; index; index = spawn_at(index)->outer) {
		struct task_spawn *spawn = spawn_at(index);
		__u64 more_ticks = excess_u64(elapsed_ticks, spawn->longest_ticks);

		write_once(spawn->longest_ticks, spawn->longest_ticks + more_ticks);
		order_accesses();
		tally_at(spawn->tally)->spawned_ticks += more_ticks;
	}
}

/* In this order the recorder may see too little, never the same time twice. */
void record_set_state(struct task_record *record, enum task_state state, __u32 tally, __u64 ticks)
{
	enum task_state old_state = record->state;
	struct task_tally *old_tally = tally_at(record->tally);
	__u64 spent_ticks = excess_u64(ticks, record->since_ticks);

	write_once(record->state, TASK_NEW);
	order_accesses();
	if (old_state == TASK_WAITING)
		old_tally->awaiting_ticks += spent_ticks;
	else if (old_state == TASK_STEPPING && spent_ticks > old_tally->longest_step_ticks)
		old_tally->longest_step_ticks = spent_ticks;
	if (old_state == TASK_NEW)
		record->start_ticks = ticks;
	else if (state == TASK_UNSEEN && old_state != TASK_UNSEEN)
		count_elapsed(record, excess_u64(ticks, record->start_ticks));
	record->since_ticks = ticks;
	record->tally = tally;
	order_on_this_cpu();
	write_once(record->state, state);
}
