#include "formats/snapshot.h"

#include "formats/place.h"
#include "formats/remarks.h"

#define SNAPSHOT_JSON_VERSION 1

static void put_stack(json_object *row, const struct profile *profile, uint32_t leaf)
{
	json_object *stack = json_put_array(row, "stack");
	VEC(uint32_t) frames = { 0 };

	for (uint32_t node = leaf; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent)
		vec_push(&frames, profile_node(profile, node)->key.frame);
	while (frames.count)
		place_append_json(stack, profile,
				  profile_frame(profile, frames.items[--frames.count])->key);
	free(frames.items);
}

static void append_process(json_object *list, const struct profile *profile,
			   const struct snapshot_process *process)
{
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
		put_stack(row, profile, thread->node);
	}
}

void snapshot_write_json(FILE *out, const struct snapshot *snapshot)
{
	json_object *root = json_object_new_object();

	json_put_number(root, "version", SNAPSHOT_JSON_VERSION);
	remarks_put_json(root, snapshot->profile);

	json_object *processes = json_put_array(root, "processes");

	vec_for_each(process, &snapshot->processes)
		append_process(processes, snapshot->profile, process);
	json_finish(out, root);
}
