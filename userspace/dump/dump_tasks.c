/*
 * Each task is read at a different moment. A link from a task to its awaiter is therefore kept only
 * if the awaiter's own reading shows the same wait. Links that form a cycle are read again, since
 * readings from different moments can close a cycle that never existed.
 */
#include "dump/dump_tasks.h"

#include "cpython/await_chain.h"
#include "cpython/task_lists.h"
#include "cpython/task_walker.h"

/* A pool's thread has its work item in one of this many outermost frames, internal ones included.
 */
#define WORK_ITEM_MAX_DEPTH 16
#define CYCLE_CHECK_ROUNDS 10

struct task_place {
	uint64_t key; /* its address */
	uint32_t index;
};

struct task_dump {
	struct task_reader reader;
	VEC(struct task_reading) readings; /* in the order of the process's tasks */
	struct table places;
	struct snapshot_process *process;
};

static void find_loops(struct task_reader *reader, const python_threads *threads)
{
	vec_for_each(thread, threads) {
		uint64_t loop_addr = py_running_loop(reader->asyncio.kinds, thread->state_addr,
						     reader->asyncio.own_pid);

		if (loop_addr)
			*(struct loop_thread *)table_upsert(&reader->loops, &loop_addr) =
				(struct loop_thread){ loop_addr, thread->state_addr, thread->tid };
	}
}

static int by_name(const void *left, const void *right)
{
	const struct task_reading *a = left, *b = right;

	return strverscmp(a->name ?: "", b->name ?: "") ?: compare_numbers(a->addr, b->addr);
}

static bool list_task(void *places, uint64_t addr, uint64_t weight, bool was_pending)
{
	table_intern(places, &addr);
	return true;
}

static bool read_tasks(struct task_dump *dump)
{
	bool is_whole =
		py_draw_tasks(&dump->reader.asyncio,
			      &(struct task_draw){ .take = list_task, .context = &dump->places });
	struct task_reading reading;

	table_for_each(const struct task_place, place, &dump->places) {
		if (task_reader_read(&dump->reader, place->key, &reading))
			vec_push(&dump->readings, reading);
	}
	table_clear(&dump->places);
	vec_sort(&dump->readings, by_name);
	for (uint32_t i = 0; i < dump->readings.count; i++)
		((struct task_place *)table_upsert(&dump->places, &dump->readings.items[i].addr))
			->index = i;
	return is_whole;
}

/* The awaiter was read at another moment. Returns NULL unless it was in the same wait then. */
static const struct task_place *confirm(const struct task_dump *dump, struct py_awaiter awaiter)
{
	const struct task_place *place = table_find(&dump->places, &awaiter.task_addr);
	const struct task_reading *then = place ? &dump->readings.items[place->index] : NULL;
	bool is_same = then && then->identity == awaiter.identity &&
		       (!awaiter.waiter_addr || (awaiter.waiter_addr == then->task.waiter_addr &&
						 awaiter.stack_id == then->stack_id));

	return is_same ? place : NULL;
}

static void link_awaiters(const struct task_dump *dump, const struct task_reading *reading,
			  struct snapshot_task *task)
{
	struct table linked = SET_OF(uint32_t);

	if (reading->state == TASK_CHANGING)
		return;
	task->awaiters_are_whole = reading->awaiters_are_whole;
	vec_for_each(awaiter, &reading->awaiters) {
		const struct task_place *place = confirm(dump, *awaiter);

		if (!place)
			task->awaiters_are_whole = false;
		else if (table_intern(&linked, &place->index) == task->awaiters.count)
			vec_push(&task->awaiters, place->index);
	}
	table_clear(&linked);
}

/* Drops the links of a task that another read of it doesn't show. */
static void check_links(struct task_dump *dump, uint32_t index)
{
	const struct task_reading *first = &dump->readings.items[index];
	struct snapshot_task *task = &dump->process->tasks.items[index], now = { 0 };
	bool *is_linked = alloc_zeroed(dump->readings.count, sizeof(*is_linked));
	struct task_reading again;
	size_t kept_cnt = 0;

	if (task_reader_read(&dump->reader, first->addr, &again) &&
	    again.identity == first->identity)
		link_awaiters(dump, &again, &now);
	vec_for_each(awaiter, &now.awaiters)
		is_linked[*awaiter] = true;
	vec_for_each(awaiter, &task->awaiters) {
		if (is_linked[*awaiter])
			task->awaiters.items[kept_cnt++] = *awaiter;
	}
	task->awaiters_are_whole &= kept_cnt == task->awaiters.count;
	task->awaiters.count = kept_cnt;
	task_reading_free(&again);
	free(now.awaiters.items);
	free(is_linked);
}

/* Links from different moments can close a cycle that never was. A true one stands still. */
static void check_cycles(struct task_dump *dump)
{
	const struct snapshot_task *tasks = dump->process->tasks.items;
	uint32_t count = dump->readings.count;
	uint32_t *awaited_cnts = alloc_zeroed(count, sizeof(*awaited_cnts));
	VEC(uint32_t) cleared = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		vec_for_each(awaiter, &tasks[i].awaiters)
			awaited_cnts[*awaiter]++;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (!awaited_cnts[i])
			vec_push(&cleared, i);
	}
	/* What is left after this is in a cycle, or awaits one. */
	while (cleared.count) {
		const struct snapshot_task *task = &tasks[cleared.items[--cleared.count]];

		vec_for_each(awaiter, &task->awaiters) {
			if (!--awaited_cnts[*awaiter])
				vec_push(&cleared, *awaiter);
		}
	}
	for (int round = 0; round < CYCLE_CHECK_ROUNDS; round++) {
		for (uint32_t i = 0; i < count; i++) {
			if (awaited_cnts[i] && tasks[i].awaiters.count)
				check_links(dump, i);
		}
	}
	free(cleared.items);
	free(awaited_cnts);
}

static uint64_t find_work_future(struct py_kinds *kinds, uint64_t state_addr)
{
	py_addrs frames = { 0 };
	uint64_t future_addr = 0;

	py_thread_frames(&kinds->heap, state_addr, &frames);
	for (size_t depth = 1; !future_addr && depth <= min_u64(frames.count, WORK_ITEM_MAX_DEPTH);
	     depth++) {
		future_addr = py_work_future(
			kinds, py_first_local(&kinds->heap, frames.items[frames.count - depth]));
	}
	free(frames.items);
	return future_addr;
}

static void link_worker(struct task_dump *dump, const struct python_thread *thread)
{
	struct py_kinds *kinds = dump->reader.asyncio.kinds;
	uint64_t future_addr = find_work_future(kinds, thread->state_addr);
	py_awaiters awaiters = { 0 };

	if (future_addr)
		task_reader_find_awaiters(&dump->reader, future_addr, &awaiters);
	vec_for_each(awaiter, &awaiters) {
		const struct task_place *place = confirm(dump, *awaiter);

		if (place && future_addr == find_work_future(kinds, thread->state_addr))
			vec_push(&dump->process->tasks.items[place->index].worker_tids,
				 thread->tid);
	}
	free(awaiters.items);
}

static void add_tasks(struct task_dump *dump, struct import_roots *roots, struct profile *profile)
{
	struct catalog_export *export = catalog_export_new(dump->reader.catalog, roots, profile);
	struct exported_stack stack;

	for (size_t i = 0; i < dump->readings.count; i++) {
		const struct task_reading *reading = &dump->readings.items[i];
		const struct loop_thread *thread =
			table_find(&dump->reader.loops, &reading->task.loop_addr);
		struct snapshot_task *task = &dump->process->tasks.items[i];

		catalog_export_stack(export, reading->stack_id, &stack);
		task->name = profile_intern(profile, reading->name ?: FRAME_NAME_UNKNOWN);
		task->tid = thread ? thread->tid : 0;
		task->state = reading->state;
		task->node = stack.node;
		task->stack_is_steady = reading->is_steady;
	}
	catalog_export_free(export);
}

void dump_tasks(const struct task_request *request, struct profile *profile,
		struct snapshot_process *process)
{
	struct catalog catalog;
	struct task_dump dump = {
		.reader = { .asyncio.interpreter = request->interpreter,
			    .memory = &request->interpreter->memory,
			    .read_cache = alloc_zeroed(1, sizeof(struct read_cache)),
			    .loops = TABLE_OF(struct loop_thread),
			    .catalog = &catalog,
			    .walk = request->walk,
			    .previous = request->previous },
		.places = TABLE_OF(struct task_place),
		.process = process,
	};

	catalog_init(&catalog);
	py_asyncio_find(&dump.reader.asyncio);
	task_walker_enter(request->walk, &dump.reader.asyncio, request->interpreter->pid);
	find_loops(&dump.reader, request->threads);
	if (!read_tasks(&dump))
		profile_add_remark(
			profile, &profile->notes,
			"A list of tasks kept changing while it was read, so some may be "
			"missing. Dump again.");
	for (size_t i = 0; i < dump.readings.count; i++) {
		vec_push(&process->tasks, (struct snapshot_task){ 0 });
		link_awaiters(&dump, &dump.readings.items[i], &process->tasks.items[i]);
	}
	check_cycles(&dump);
	vec_for_each(thread, request->threads)
		link_worker(&dump, thread);
	add_tasks(&dump, request->roots, profile);

	vec_for_each(reading, &dump.readings)
		task_reading_free(reading);
	free(dump.readings.items);
	free(dump.reader.read_cache);
	table_clear(&dump.places);
	table_clear(&dump.reader.loops);
	catalog_free(&catalog);
}
