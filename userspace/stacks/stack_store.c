#include "stacks/internal.h"

#include "cpython/task_walker.h"

static void release_tasks(void *tasks)
{
	table_clear(&((struct process_tasks *)tasks)->asyncio.done_members);
}

struct stack_store *stacks_new(struct process_table *table, bool has_native_frames,
			       bool has_kernel_frames)
{
	struct stack_store *store = alloc_zeroed(1, sizeof(*store));

	*store = (struct stack_store){
		.env = table->env,
		.table = table,
		.walk = walker_new(),
		.task_stacks = TABLE_OF(struct task_stack),
		.labelled_stacks = TABLE_OF(struct labelled_stack),
		.has_native_frames = has_native_frames,
		.has_kernel_frames = has_kernel_frames,
		.process_tasks = side_table_new(sizeof(struct process_tasks), release_tasks),
		.first_stack_ids = side_table_new(sizeof(uint64_t), NULL),
	};
	catalog_init(&store->catalog);
	store->native = native_new(store);
	return store;
}

void stacks_free(struct stack_store *store)
{
	walker_free(store->walk);
	catalog_free(&store->catalog);
	task_stacks_free(&store->task_stacks);
	labelled_stacks_free(&store->labelled_stacks);
	native_free(store->native);
	side_table_free(store->process_tasks);
	side_table_free(store->first_stack_ids);
	free(store);
}

struct catalog *stacks_catalog(struct stack_store *store)
{
	return &store->catalog;
}

struct walk *stacks_walk(const struct stack_store *store)
{
	return store->walk;
}

void stacks_follow_processes(struct stack_store *store)
{
	if (store->native)
		native_follow_forks(store);
	for_each_live_process(process, store->table) {
		if (store->env->samples_tasks ? !tasks_of(store, process)->interpreter
					      : tasks_are_awaited(process))
			tasks_enter(store, process);
	}
}

void stacks_prune(struct stack_store *store)
{
	side_table_prune(store->process_tasks, &store->table->process_ids);
	side_table_prune(store->first_stack_ids, &store->table->threads);
	if (store->native)
		side_table_prune(store->native->code_maps, &store->table->process_ids);
}

struct py_code *stacks_take_code(struct stack_store *store, const struct code_record *record,
				 size_t size)
{
	struct py_code *code = catalog_function(&store->catalog, record->function_id);

	if (record->flags & CODE_MORE_LINES) {
		py_code_add_lines(code, record);
		return NULL;
	}
	if (!code->name)
		py_code_decode(code, record, size);
	return code;
}

void stacks_complete_code(struct stack_store *store, const struct code_record *record,
			  struct py_code *code)
{
	/* BPF could not read it all. A forked child may still be a stranger here: then it retries.
	 */
	for_each_live_process(process, store->table) {
		const struct interpreter *interpreter = process_interpreter(process);

		if (interpreter && interpreter->runtime.image_id == record->image_id)
			walker_read_code(store->walk, &interpreter->memory.reader,
					 &interpreter->runtime, record->code_addr,
					 record->function_id, code);
	}
}

void stacks_take_stack(struct stack_store *store, const struct stack_record *record)
{
	if (record->type == RECORD_TASKS)
		task_stacks_add(&store->task_stacks, record, store->catalog.generation);
	else
		catalog_add_stack(&store->catalog, record);
}

uint64_t stacks_keep_walked(struct stack_store *store)
{
	catalog_name_walked_functions(&store->catalog, store->walk);
	stacks_take_stack(store, &store->walk->stack);
	return store->walk->stack.stack_id;
}

void stacks_take_labels(struct stack_store *store, const struct label_record *record)
{
	labelled_stacks_add(&store->labelled_stacks, record, label_record_size(record),
			    store->catalog.generation);
}

uint64_t stacks_keep_labels(struct stack_store *store, uint64_t stack_id)
{
	struct walk *walk = store->walk;
	struct endpoint *endpoint = &walk->labels.endpoint;

	for (int i = 0; endpoint->kind && i < ENDPOINT_TEXT_CNT; i++) {
		uint64_t id = endpoint->text_ids[i];
		struct py_code *text = id ? catalog_function(&store->catalog, id) : NULL;

		if (text && !text->name &&
		    !task_walker_read_text(walk, walk->endpoints.text_addrs[i], id, text))
			endpoint->kind = ENDPOINT_NONE;
	}
	if (labels_are_empty(&walk->labels))
		return stack_id;
	labels_identify(&walk->labels, stack_id);
	stacks_take_labels(store, &walk->labels);
	return walk->labels.id;
}

enum wait_purpose stacks_wait_purpose(const struct stack_store *store, uint64_t stack_id)
{
	const struct native_stack *native = native_find(store, stack_id);

	stack_id = native ? native->stack_id : stacks_resolve(store, stack_id);

	const struct labelled_stack *labelled = table_find(&store->labelled_stacks, &stack_id);

	if (labelled)
		stack_id = labelled->stack_id;

	const struct task_stack *tasks = table_find(&store->task_stacks, &stack_id);

	return labelled_stack_wait_purpose(
		labelled,
		catalog_stack_wait_purpose(&store->catalog,
					   tasks ? task_stack_thread_stack_id(tasks) : stack_id));
}
