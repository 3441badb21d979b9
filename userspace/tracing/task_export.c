/* Gives a traced profile its task_samples' nodes, and the figures that only tasks have. */
#include "tracing/internal.h"

#include "profile/losses.h"

struct task_export {
	struct tracer *tracer;
	struct call_tasks *tasks;
	struct profile *profile;
	struct catalog_export *catalog;
	uint32_t *node_of_place;
	frame_list frames;
};

static uint32_t add_place(struct task_export *export, const struct known_place_key *place)
{
	struct profile *profile = export->profile;
	uint32_t parent = export->node_of_place[place->parent];
	uint32_t alone = catalog_export_call(export->catalog, place->call).node;

	if (place->kind == PLACE_EXECUTOR)
		return profile_add_named_node(profile, parent, FRAME_NAME_EXECUTOR);
	/* It is pitviper's own. */
	if (alone == ROOT_NODE)
		return parent;
	if (place->kind == PLACE_CALL)
		return profile_add_node(profile, parent, profile_node(profile, alone)->key.frame);

	struct function coroutine =
		*profile_function(profile, profile_node_function(profile, alone));
	const char *name = place->name_id
				   ? catalog_function(export->tracer->catalog, place->name_id)->name
				   : NULL;

	return profile_add_task_node(profile, parent, name,
				     coroutine.key.kind == FRAME_PYTHON ? &coroutine : NULL);
}

/* A loop's own thread finds the tasks that were there before, at its first event. */
static void note_sleeping_loops(const struct tracer *tracer, struct profile *profile)
{
	bool *has_events = alloc_zeroed(profile->threads.count, sizeof(*has_events));

	table_for_each(const struct thread_by_id, entry, &tracer->table->threads) {
		const struct thread_calls *calls = &traced_thread(tracer, entry->key)->calls;

		if (calls->thread_id)
			has_events[calls->profile_index] |=
				calls->has_any || !*entry->thread->process->python;
	}
	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->key.state == STATE_IDLE && !has_events[sample->key.thread])
			profile_add_remark(
				profile, &profile->notes,
				"An event loop did not run while it was traced, so any tasks that "
				"it has are missing. 'pitviper dump --tasks' shows them.");
	}
	free(has_events);
}

struct task_export *task_export_new(struct tracer *tracer, struct profile *profile,
				    struct catalog_export *catalog)
{
	struct call_tasks *tasks = tracer->tasks;
	struct task_export export = { tracer, tasks, profile, catalog,
				      alloc_zeroed(tasks->places.count, sizeof(uint32_t)) };

	for (uint32_t i = 1; i < tasks->places.count; i++)
		export.node_of_place[i] = add_place(&export, table_at(&tasks->places, i));
	note_sleeping_loops(tracer, profile);
	profile->has_tasks = true;
	table_for_each(const struct sample, sample, &profile->samples)
		profile_add_task_sample(profile, sample);
	return alloc_copy(&export, sizeof(export));
}

uint32_t task_export_node(struct task_export *export, uint32_t graft, uint32_t node)
{
	if (!graft)
		return node;

	const struct task_graft_key *key = table_at(&export->tasks->grafts, graft);
	uint32_t cut = catalog_export_call(export->catalog, key->call).node;

	for (; node != cut && node != ROOT_NODE;
	     node = profile_node(export->profile, node)->key.parent)
		vec_push(&export->frames, profile_node(export->profile, node)->key.frame);
	node = export->node_of_place[key->place];
	while (export->frames.count)
		node = profile_add_node(export->profile, node,
					export->frames.items[--export->frames.count]);
	return node;
}

static void add_entry(struct task_export *export, const struct task_entry *entry)
{
	const struct thread_calls *calls =
		&traced_thread(export->tracer, entry->key.thread_id)->calls;
	const struct task_amount *amount = &entry->amount_ns;
	uint32_t node = export->node_of_place[entry->key.place];

	if (!calls->thread_id || node == ROOT_NODE)
		return;

	struct sample running = { .key = { calls->profile_index, node, STATE_CPU },
				  .call_cnt = profile_node_is_task(export->profile, node)
						      ? amount->task_cnt
						      : 0,
				  .longest_step_ns = amount->longest_step,
				  .spawned_ns = amount->spawned };
	struct sample awaiting = { .key = { calls->profile_index, node, STATE_AWAITING },
				   .time_ns = amount->awaiting };

	if (running.call_cnt || running.longest_step_ns || running.spawned_ns)
		profile_add_task_sample(export->profile, &running);
	if (awaiting.time_ns)
		profile_add_task_sample(export->profile, &awaiting);
}

void task_export_finish(struct task_export *export)
{
	struct call_tasks *tasks = export->tasks;
	struct profile *profile = export->profile;

	table_for_each(const struct task_entry, entry, &tasks->entries)
		add_entry(export, entry);
	profile_add_loss(profile, LOST_TASKS_FULL, tasks->refused_cnt);
	if (tasks->has_older_tasks)
		profile_add_remark(profile, &profile->notes,
				   "Some tasks were made before tracing began or resumed. With "
				   "--tasks they are under <unknown>.");
	if (tasks->has_dropped_names)
		profile_add_remark(
			profile, &profile->notes,
			"The program gave its tasks too many different names. Later tasks "
			"have those of their coroutines.");
	table_clear(&tasks->entries);
	tasks->refused_cnt = 0;
	free(export->node_of_place);
	free(export->frames.items);
	free(export);
}
