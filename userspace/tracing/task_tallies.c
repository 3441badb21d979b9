/* Reads the hook's places and tallies. Every index is checked, and every chain is bounded. */
#include "tracing/internal.h"

/* Far more than asyncio's own calls nest. */
#define SPAWN_CHAIN_MAX 64
/* Leaves room for the threads' own time, and for merging. */
#define ENTERED_SUM_MAX (PROFILE_MAX_SUM / 4)

struct tally_sum {
	uint32_t key; /* the tally */
	uint32_t place;
	struct task_amount amount_ticks;
};

struct open_spawn {
	uint32_t key;
	uint64_t longest_ticks;
};

struct call_tasks *call_tasks_new(uint32_t max_nodes)
{
	struct call_tasks tasks = {
		.places = TABLE_OF(struct known_place),
		.grafts = TABLE_OF(struct task_graft),
		.graft_of_node = alloc_zeroed(max_nodes, sizeof(*tasks.graft_of_node)),
		.entries = TABLE_OF(struct task_entry),
	};

	table_intern(&tasks.places, &(struct known_place_key){ .kind = UINT32_MAX });
	table_intern(&tasks.grafts, &(struct task_graft_key){ 0 });
	return alloc_copy(&tasks, sizeof(tasks));
}

void call_tasks_free(struct call_tasks *tasks)
{
	if (!tasks)
		return;
	table_clear(&tasks->places);
	table_clear(&tasks->grafts);
	table_clear(&tasks->entries);
	free(tasks->graft_of_node);
	free(tasks);
}

static uint32_t add_place(struct tracer *tracer, struct place_key source)
{
	struct catalog *catalog = tracer->catalog;
	bool is_named = source.function_id >= TRACE_TOO_DEEP;
	struct known_place_key key = {
		.name_id = source.name_id,
		.parent = source.parent,
		.kind = source.kind <= PLACE_EXECUTOR ? source.kind : PLACE_CALL,
		.call = catalog_add_call(catalog, catalog_root_call(catalog),
					 is_named ? source.function_id : TRACE_UNKNOWN),
	};

	/* The catalog must not grow while it is being exported. */
	if (key.name_id)
		catalog_function(catalog, key.name_id);
	return table_intern(&tracer->tasks->places, &key);
}

static uint32_t add_unknown_place(struct tracer *tracer)
{
	return add_place(tracer, (struct place_key){ .function_id = TRACE_UNKNOWN });
}

static uint32_t place_of(struct tracer *tracer, struct hook_link *link, uint64_t index)
{
	const struct task_area *area = hook_link_tasks(link);

	if (!area || !index ||
	    index >= min_u64(__atomic_load_n(&area->place_cnt, __ATOMIC_ACQUIRE), TASK_MAX_PLACES))
		return add_unknown_place(tracer);
	if (!link->places.count)
		vec_push(&link->places, 0);
	while (link->places.count <= index) {
		const struct task_place *source =
			block_item(&link->memory->blocks, BLOCK_PLACES, link->places.count);

		if (!source)
			return add_unknown_place(tracer);

		struct place_key key = source->key;

		order_on_this_cpu();
		key.parent = key.parent < link->places.count ? link->places.items[key.parent] : 0;

		uint32_t place = add_place(tracer, key);

		vec_push(&link->places, place);
	}
	return link->places.items[index];
}

uint32_t task_tallies_graft(struct tracer *tracer, struct hook_link *link, uint32_t call,
			    uint64_t place_id)
{
	struct task_graft_key key = { call, place_of(tracer, link, place_id & ~TASK_PLACE_BIT) };

	return table_intern(&tracer->tasks->grafts, &key);
}

struct table task_tallies_new_counted(void)
{
	return TABLE_OF(struct tally_sum);
}

static void read_tallies(const struct blocks *blocks, uint32_t index, struct table *sums)
{
	struct task_tally *tally;

	for (uint32_t last = 0; index > last && (tally = block_item(blocks, BLOCK_TALLIES, index));
	     index = __atomic_load_n(&tally->next_of_owner, __ATOMIC_ACQUIRE)) {
		struct tally_sum *sum = table_upsert(sums, &index);

		sum->place = read_once(tally->place);
		sum->amount_ticks = (struct task_amount){
			read_once(tally->task_cnt),
			read_once(tally->awaiting_ticks),
			read_once(tally->spawned_ticks),
			__atomic_exchange_n(&tally->longest_step_ticks, 0, __ATOMIC_ACQ_REL),
		};
		last = index;
	}
}

static void note_open_spawns(const struct blocks *blocks, uint32_t index, uint64_t elapsed_ticks,
			     struct table *spawns)
{
	const struct task_spawn *source;

	for (int i = 0;
	     i < SPAWN_CHAIN_MAX && index && (source = block_item(blocks, BLOCK_SPAWNS, index));
	     i++) {
		struct open_spawn *spawn = table_upsert(spawns, &index);

		spawn->longest_ticks = max_u64(spawn->longest_ticks, elapsed_ticks);
		index = read_once(source->outer);
	}
}

/* After the tallies: what moves into those meanwhile is then left to the next reading. */
static void read_live_tasks(const struct hook_link *link, uint64_t end_ticks, struct table *sums)
{
	const struct blocks *blocks = &link->memory->blocks;
	uint32_t count = __atomic_load_n(&hook_link_tasks(link)->record_cnt, __ATOMIC_ACQUIRE);
	struct table spawns = TABLE_OF(struct open_spawn);
	const struct task_record *record;

	for (uint32_t i = 1; i < count && (record = block_item(blocks, BLOCK_RECORDS, i)); i++) {
		uint64_t since_ticks = __atomic_load_n(&record->since_ticks, __ATOMIC_ACQUIRE);
		struct task_record copy = *record;

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if ((copy.state != TASK_WAITING && copy.state != TASK_STEPPING) ||
		    read_once(record->state) != copy.state ||
		    read_once(record->since_ticks) != since_ticks)
			continue;

		struct tally_sum *sum = table_find(sums, &copy.tally);
		uint64_t open_ticks = excess_u64(end_ticks, since_ticks);

		if (sum && copy.state == TASK_WAITING)
			sum->amount_ticks.awaiting += open_ticks;
		else if (sum)
			sum->amount_ticks.longest_step =
				max_u64(sum->amount_ticks.longest_step, open_ticks);
		note_open_spawns(blocks, copy.spawn, excess_u64(end_ticks, copy.start_ticks),
				 &spawns);
	}
	table_for_each(const struct open_spawn, open, &spawns) {
		struct task_spawn spawn =
			*(struct task_spawn *)block_item(blocks, BLOCK_SPAWNS, open->key);
		struct tally_sum *sum = table_find(sums, &spawn.tally);

		if (sum)
			sum->amount_ticks.spawned +=
				excess_u64(open->longest_ticks, spawn.longest_ticks);
	}
	table_clear(&spawns);
}

static uint64_t admit(struct call_tasks *tasks, double amount)
{
	uint64_t room = ENTERED_SUM_MAX - tasks->entered_sum;
	uint64_t admitted = amount < (double)room ? min_u64((uint64_t)amount, room) : 0;

	tasks->entered_sum += admitted;
	return admitted;
}

static void enter_growth(struct tracer *tracer, const struct tally_reading *reading,
			 const struct tally_sum *sum)
{
	struct call_tasks *tasks = tracer->tasks;
	const struct tick_clock *clock = &tracer->clock;
	struct task_amount *counted =
		&((struct tally_sum *)table_upsert(reading->counted, &sum->key))->amount_ticks;
	const struct task_amount *now = &sum->amount_ticks;
	struct task_amount more = {
		admit(tasks, (double)take_growth(now->task_cnt, &counted->task_cnt)),
		admit(tasks, tick_clock_ns(clock, take_growth(now->awaiting, &counted->awaiting))),
		admit(tasks, tick_clock_ns(clock, take_growth(now->spawned, &counted->spawned))),
		admit(tasks, tick_clock_ns(clock, now->longest_step)),
	};

	if (!more.task_cnt && !more.awaiting && !more.spawned && !more.longest_step)
		return;

	struct task_entry_key key = { reading->thread_id,
				      place_of(tracer, reading->link, sum->place) };
	struct task_amount *entered =
		&((struct task_entry *)table_upsert(&tasks->entries, &key))->amount_ns;

	entered->task_cnt += more.task_cnt;
	entered->awaiting += more.awaiting;
	entered->spawned += more.spawned;
	entered->longest_step = max_u64(entered->longest_step, more.longest_step);
}

void task_tallies_read(struct tracer *tracer, const struct tally_reading *reading)
{
	struct table sums = TABLE_OF(struct tally_sum);

	read_tallies(&reading->link->memory->blocks, reading->first_tally, &sums);
	read_live_tasks(reading->link, tick_clock_ticks_at(&tracer->clock, reading->end_ns), &sums);
	table_for_each(const struct tally_sum, sum, &sums)
		enter_growth(tracer, reading, sum);
	table_clear(&sums);
}

void task_tallies_read_caveats(struct tracer *tracer, struct hook_link *link)
{
	struct call_tasks *tasks = tracer->tasks;
	const struct task_area *area = hook_link_tasks(link);

	if (!area)
		return;
	tasks->refused_cnt += take_growth(read_once(area->refused_cnt), &link->refused_task_cnt);
	tasks->has_older_tasks |= read_once(area->has_older_tasks) != 0;
	tasks->has_dropped_names |= read_once(area->has_dropped_names) != 0;
}
