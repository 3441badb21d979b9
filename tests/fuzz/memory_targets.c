/* The walkers that BPF runs, and the other readers of an interpreter's memory. */
#include "memory_image.h"
#include "targets.h"

#include "cpython/await_chain.h"
#include "cpython/awaiters.h"
#include "cpython/greenlets.h"
#include "cpython/locals.h"
#include "cpython/objects.h"
#include "cpython/task_lists.h"
#include "cpython/task_walker.h"
#include "cpython/thread_names.h"
#include "cpython/thread_states.h"
#include "cpython/trace_id.h"
#include "formats/census_report.h"
#include "heap/heap.h"
#include "stacks/task_stacks.h"

/* More would only repeat the same code, slowly. */
#define THREADS_MAX 8
#define GREENLETS_MAX 8
#define FRAMES_WITH_VARIABLES_MAX 2
#define TASKS_MAX 32
#define HEAP_RUN_BYTES (64ULL << 10)
#define MIMALLOC_SEGMENT_BYTES (32ULL << 20)

struct reading {
	struct interpreter *interpreter;
	struct py_asyncio asyncio;
	struct table states;
	struct walk *walk;
	struct catalog catalog;
	struct import_roots roots;
	struct profile *profile;
	uint64_t task_cnt;
	uint64_t whole_stack_cnt;
	uint64_t suspended_cnt;
};

static bool reading_begin(struct reading *reading, const uint8_t *data, size_t size)
{
	/* It is too large to make for each input, and the recorder uses one for all as well. */
	static struct walk *walk;
	struct image_header header;
	struct interpreter *interpreter = memory_image_open(data, size, &header);

	if (!interpreter)
		return false;
	walk = walk ?: walker_new();
	memset(walk, 0, offsetof(struct walk, code.data));
	*reading = (struct reading){
		interpreter,
		{ interpreter, NULL, 0, header.own_pid, header.running_tasks_addr,
		  header.tasks_addr, header.eager_tasks_addr },
		TABLE_OF(struct py_thread_state),
		walk,
		.profile = profile_new(),
	};
	catalog_init(&reading->catalog);
	import_roots_init(&reading->roots);
	py_thread_states_read(interpreter, &reading->states);
	return true;
}

static void reading_end(struct reading *reading)
{
	for (uint32_t i = 0; i < reading->profile->strings.entries.count; i++)
		check_utf8(profile_string(reading->profile, i));
	profile_free(reading->profile);
	import_roots_free(&reading->roots);
	catalog_free(&reading->catalog);
	table_clear(&reading->states);
	table_clear(&reading->asyncio.done_members);
	memory_image_close(reading->interpreter);
}

static const struct py_thread_state *nth_thread(const struct reading *reading, uint32_t index)
{
	return index < min_u64(reading->states.count, THREADS_MAX)
		       ? table_at(&reading->states, index)
		       : NULL;
}

static void check_record(const struct stack_record *stack)
{
	check(stack->stack_id && stack->frame_cnt <= STACK_MAX_FRAMES &&
	      stack->end < STACK_NO_INTERPRETER);
}

/* Takes what was just walked as far as the recorder does. Returns its node. */
static uint32_t export_frames(struct reading *reading)
{
	const struct stack_record *stack = &reading->walk->stack;
	struct exported_stack exported;

	check_record(stack);
	check(stack->frames_in_gc >= NO_GC_FRAME && stack->frames_in_gc <= (int)stack->frame_cnt);
	catalog_name_walked_functions(&reading->catalog, reading->walk);
	catalog_add_stack(&reading->catalog, stack);

	struct catalog_export *export =
		catalog_export_new(&reading->catalog, &reading->roots, reading->profile);

	check(catalog_export_stack(export, stack->stack_id, &exported));
	check(exported.node != ROOT_NODE && (stack->end == STACK_COMPLETE || exported.loss));
	reading->whole_stack_cnt += stack->frame_cnt && !exported.loss;
	catalog_export_free(export);
	return exported.node;
}

static void export_links(struct reading *reading, uint32_t thread_node)
{
	struct table stacks = TABLE_OF(struct task_stack);

	check_record(&reading->walk->stack);
	catalog_name_walked_functions(&reading->catalog, reading->walk);
	task_stacks_add(&stacks, &reading->walk->stack, 0);

	struct catalog_export *export =
		catalog_export_new(&reading->catalog, &reading->roots, reading->profile);

	table_for_each(const struct task_stack, stack, &stacks)
		check(task_stack_export(stack, &reading->catalog, export, reading->profile,
					thread_node)
			      .node != ROOT_NODE);
	catalog_export_free(export);
	task_stacks_free(&stacks);
}

/* With what earlier walks found, as BPF has it. */
static uint32_t walk_thread(struct reading *reading, uint64_t ident, struct py_thread hint)
{
	walker_read_stack(reading->walk,
			  &(struct walker_request){ &reading->interpreter->memory.reader,
						    &reading->interpreter->runtime, ident, hint,
						    reading->walk->collector, .infers_gc = true,
						    .stack_floor_addr = 1 });
	return export_frames(reading);
}

bool fuzz_frames(const uint8_t *data, size_t size)
{
	const struct py_thread_state *thread;
	struct reading reading;

	if (!reading_begin(&reading, data, size))
		return false;
	for (uint32_t i = 0; (thread = nth_thread(&reading, i)); i++) {
		walk_thread(&reading, thread->key, (struct py_thread){ 0 });
		walk_thread(&reading, thread->key, reading.walk->thread);
	}
	reading_end(&reading);
	return reading.whole_stack_cnt;
}

/* As dump --tasks does. */
static void describe_task(struct reading *reading, uint64_t addr)
{
	py_awaiters awaiters = { 0 };
	py_addrs frames = { 0 };
	struct py_task task;

	if (!py_task_read(reading->asyncio.kinds, addr, &task))
		return;
	py_find_awaiters(&reading->asyncio, addr, &awaiters);
	py_await_chain(reading->asyncio.kinds, task.coroutine_addr, &frames);
	walker_read_frames(reading->walk, &reading->interpreter->memory.reader,
			   &reading->interpreter->runtime, frames.items, frames.count);
	export_frames(reading);
	free(frames.items);
	free(awaiters.items);
}

static bool take_task(void *context, uint64_t addr, uint64_t weight, bool was_pending)
{
	/* An image is read without it. */
	static struct read_cache read_cache;
	struct reading *reading = context;
	uint64_t loop_addr;

	if (reading->task_cnt++ >= TASKS_MAX)
		return true;

	enum task_finding finding = task_walker_read_suspended(
		reading->walk, &read_cache, &reading->interpreter->memory, addr, &loop_addr);

	if (finding == TASK_FOUND_SUSPENDED) {
		export_links(reading, ROOT_NODE);
		reading->suspended_cnt++;
	}
	describe_task(reading, addr);
	return finding != TASK_FOUND_DONE;
}

bool fuzz_tasks(const uint8_t *data, size_t size)
{
	const struct py_thread_state *thread;
	struct reading reading;
	size_t linked_cnt = 0;

	if (!reading_begin(&reading, data, size))
		return false;
	task_walker_enter(reading.walk, &reading.asyncio, 1);
	for (uint32_t i = 0; (thread = nth_thread(&reading, i)); i++) {
		struct py_loop loop = { 0 };

		/* It meets its loop, knows it, and then is in another greenlet of it. */
		for (int round = 0; round < 3; round++) {
			uint32_t node = walk_thread(&reading, thread->key, thread->place);

			loop.outermost_frame_addr += round == 2;
			task_walker_find_endpoint(reading.walk, SERVES_IN_TASKS);
			if (!task_walker_link_stack(reading.walk, loop))
				break;
			export_links(&reading, node);
			loop = reading.walk->tasks.loop;
			linked_cnt++;
		}
		py_running_task(&reading.asyncio, thread->place.state_addr, loop.addr);
	}
	py_draw_tasks(&reading.asyncio, &(struct task_draw){ 0, 0, take_task, &reading, false });
	for (int pass = 0; pass < 2; pass++)
		py_draw_tasks(&reading.asyncio,
			      &(struct task_draw){ 2, 1, take_task, &reading, pass > 0 });
	reading_end(&reading);
	return linked_cnt && reading.suspended_cnt;
}

/* As dump --locals and a trigger do. */
static void read_variables(struct reading *reading, const struct py_thread_state *thread)
{
	const struct walk *walk = reading->walk;

	walk_thread(reading, thread->key, thread->place);
	py_read_trace_id(reading->interpreter, walk->thread.state_addr);
	for (uint32_t i = 0; i < walk->stack.frame_cnt && i < FRAMES_WITH_VARIABLES_MAX; i++) {
		py_locals locals = py_read_locals(reading->interpreter, walk->frame_addrs[i],
						  walk->code_addrs[i]);

		check(locals.count <= FRAME_LOCALS_MAX);
		py_locals_free(&locals);
		py_awaited_lock_owner(reading->interpreter, walk->frame_addrs[i], thread->key);
	}
}

static void take_as_greenlet(void *addrs, uint64_t addr, uint64_t type_addr)
{
	table_intern(addrs, &addr);
}

/* The seeds have no greenlets, so other objects stand in. */
static void read_greenlets(struct reading *reading)
{
	struct table addrs = SET_OF(uint64_t);

	py_find_greenlets(reading->interpreter, &addrs);
	py_visit_tracked_objects(reading->interpreter, GREENLETS_MAX, take_as_greenlet, &addrs);
	table_for_each(const uint64_t, addr, &addrs)
		py_read_suspended_greenlet(reading->interpreter, reading->walk, *addr);
	table_clear(&addrs);
}

/* Modules, dicts and other values: for threads' names and locals, sys.path, and asyncio. */
bool fuzz_objects(const uint8_t *data, size_t size)
{
	const struct py_thread_state *thread;
	struct py_thread_directory directory;
	struct reading reading;
	size_t name_cnt = 0;

	if (!reading_begin(&reading, data, size))
		return false;
	py_thread_directory_read(reading.interpreter, &directory);
	for (uint32_t i = 0; (thread = nth_thread(&reading, i)); i++) {
		char *name = py_thread_directory_name(&directory, thread->key);

		read_variables(&reading, thread);
		check_utf8(name);
		name_cnt += name != NULL;
		free(name);
	}
	py_thread_directory_free(&directory);
	read_greenlets(&reading);
	import_roots_learn(&reading.roots, reading.interpreter);
	reading.asyncio.tasks_addr = 0;

	bool has_asyncio = py_asyncio_find(&reading.asyncio);

	reading_end(&reading);
	return name_cnt && has_asyncio;
}

static void add_run_around(address_range_list *runs, uint64_t addr, uint64_t alignment)
{
	uint64_t start_addr = (addr - addr % alignment) & INT64_MAX;

	vec_push(runs, (struct address_range){ start_addr, start_addr + HEAP_RUN_BYTES });
}

/* Only the neighbourhoods of two objects are taken as resident, or each input would be huge. */
bool fuzz_heap(const uint8_t *data, size_t size)
{
	struct image_header header;
	struct interpreter *interpreter = memory_image_open(data, size, &header);
	address_range_list runs = { 0 };
	struct census census;
	char *text;
	size_t text_sz;

	if (!interpreter)
		return false;

	uint64_t addrs[] = { py_modules_addr(interpreter), header.tasks_addr };
	FILE *out = alloc_stream(&text, &text_sz);

	for (size_t i = 0; i < ARRAY_LEN(addrs); i++) {
		add_run_around(&runs, addrs[i], HEAP_RUN_BYTES);
		add_run_around(&runs, addrs[i], MIMALLOC_SEGMENT_BYTES);
	}
	census_init(&census);
	for (uint64_t most_bytes = HEAP_RUN_BYTES; census.processes.count < 2; most_bytes *= 1024) {
		struct census_process process =
			census_process_new(1, 1, 1 + census.processes.count);

		heap_survey(interpreter, &interpreter->memory.reader, &runs,
			    &(struct heap_options){ "dict", most_bytes }, &census.names, &process);
		vec_push(&census.processes, process);
	}
	census_compare_looks(&census, 1);
	census_write_text(out, &census, (struct census_layout){ 0, "dict" });
	census_write_json(out, &census, (struct census_layout){ 0, "dict" });
	fclose(out);
	check_utf8(text);

	bool has_holders = census.processes.items->holders.count;

	free(text);
	free(runs.items);
	census_free(&census);
	memory_image_close(interpreter);
	return has_holders;
}
