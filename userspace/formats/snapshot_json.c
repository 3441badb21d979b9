#include "formats/snapshot.h"

#include "analysis/task_tree.h"
#include "formats/place.h"
#include "formats/remarks.h"

#define SNAPSHOT_JSON_VERSION 1

static void append_numbers(json_object *list, const uint32_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_object_array_add(list, json_object_new_int64(numbers[i]));
}

static void put_optional(json_object *row, const char *key, bool is_known, uint32_t number)
{
	if (is_known)
		json_put_number(row, key, number);
	else
		json_put_null(row, key);
}

static void append_task(json_object *list, const struct profile *profile,
			const struct snapshot_task *task, const struct task_row *place)
{
	static const char *const states[TASK_STATE_CNT] = { "new", "ready", "running", "awaiting",
							    "changing" };
	json_object *row = json_append_object(list);

	json_put_number(row, "id", place->task);
	json_put_text(row, "name", profile_string(profile, task->name));
	json_put_text(row, "state", states[task->state]);
	put_optional(row, "tid", task->tid, task->tid);
	put_optional(row, "parent", place->parent != NO_TASK, place->parent);
	append_numbers(json_put_array(row, "awaited_by"), task->awaiters.items,
		       task->awaiters.count);
	append_numbers(json_put_array(row, "workers"), task->worker_tids.items,
		       task->worker_tids.count);
	json_put_bool(row, "steady", task->stack_is_steady && task->awaiters_are_whole);
	place_put_stack(row, "stack", profile, task->node);
}

/* Flat, since tasks can be deeper than JSON readers nest. */
static void put_tasks(json_object *object, const struct profile *profile,
		      const struct snapshot_process *process)
{
	struct task_tree tree = task_tree_grow(profile, process);
	json_object *tasks = json_put_array(object, "tasks");
	json_object *cycles = json_put_array(object, "task_cycles");

	vec_for_each(row, &tree.rows)
		append_task(tasks, profile, &process->tasks.items[row->task], row);
	vec_for_each(cycle, &tree.cycles) {
		json_object *ids = json_object_new_array();

		append_numbers(ids, cycle->items, cycle->count);
		json_object_array_add(cycles, ids);
	}
	task_tree_free(&tree);
}

static void put_locals(json_object *stack, const struct profile *profile,
		       const struct snapshot_thread *thread)
{
	size_t index = json_object_array_length(stack);
	uint32_t depth = 0;

	for (uint32_t node = thread->node; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent) {
		json_object *locals =
			json_put_object(json_object_array_get_idx(stack, --index), "locals");

		if (profile_function(profile, profile_node_function(profile, node))->key.kind !=
		    FRAME_PYTHON)
			continue;
		vec_for_each(local, &thread->locals) {
			if (local->depth == depth)
				json_put_text(locals, profile_string(profile, local->name),
					      profile_string(profile, local->value));
		}
		depth++;
	}
}

static void put_greenlets(json_object *object, const struct profile *profile,
			  const struct snapshot_process *process)
{
	json_object *list = json_put_array(object, "greenlets");

	vec_for_each(alike, &process->greenlets) {
		json_object *row = json_append_object(list);

		json_put_number(row, "count", alike->count);
		place_put_stack(row, "stack", profile, alike->key);
	}
}

static void append_process(json_object *list, const struct snapshot *snapshot,
			   const struct snapshot_process *process)
{
	const struct profile *profile = snapshot->profile;
	json_object *object = json_append_object(list);

	json_put_number(object, "pid", process->pid);
	json_put_text(object, "command", profile_string(profile, process->command));
	json_put_text(object, "python", profile_string(profile, process->python));

	json_object *gil = json_put_object(object, "gil");
	json_object *holders = json_put_array(gil, "holders");
	json_object *waiters = json_put_array(gil, "waiters");
	json_object *threads = json_put_array(object, "threads");

	json_put_bool(gil, "enabled", process->gil_is_enabled);
	vec_for_each(thread, &process->threads) {
		json_object *row = json_append_object(threads);

		if (thread->holds_gil || thread->state == STATE_GIL_WAIT)
			json_object_array_add(thread->holds_gil ? holders : waiters,
					      json_object_new_int64(thread->tid));
		json_put_number(row, "tid", thread->tid);
		json_put_text(row, "name", profile_string(profile, thread->name));
		json_put_text(row, "state", state_names[thread->state].key);
		json_put_bool(row, "steady", thread->stack_is_steady);
		put_optional(row, "lock_owner", thread->awaits_owned_lock, thread->lock_owner_tid);
		json_put_bool(row, "deadlocked", snapshot_is_deadlocked(process, thread));

		json_object *stack = place_put_stack(row, "stack", profile, thread->node);

		if (snapshot->parts.has_locals)
			put_locals(stack, profile, thread);
	}
	if (snapshot->parts.has_greenlets)
		put_greenlets(object, profile, process);
	if (snapshot->parts.has_tasks)
		put_tasks(object, profile, process);
}

void snapshot_write_json(FILE *out, const struct snapshot *snapshot)
{
	json_object *root = json_object_new_object();

	json_put_number(root, "version", SNAPSHOT_JSON_VERSION);
	remarks_put_json(root, snapshot->profile);

	json_object *processes = json_put_array(root, "processes");

	vec_for_each(process, &snapshot->processes)
		append_process(processes, snapshot, process);
	json_finish(out, root);
}
