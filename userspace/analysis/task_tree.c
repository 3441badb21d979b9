#include "analysis/task_tree.h"

#include "portable.h"
#include "util/text.h"

#include <string.h>

#define DEFAULT_NAME_PREFIX "Task-"

enum progress {
	NOT_REACHED,
	CLIMBED,
	ON_PATH,
	PLACED,
};

struct vertex {
	VEC(uint32_t) awaited;
	size_t next; /* of those, to visit */
	enum progress progress;
	uint64_t digest; /* of its subtree */
};

struct growth {
	const struct profile *profile;
	const struct snapshot_task *tasks;
	struct vertex *vertices;
	task_cycle path;
	struct task_tree tree;
};

struct first_alike {
	uint64_t key; /* a digest, with the parent */
	uint32_t row;
};

static void enter(struct growth *growth, uint32_t task)
{
	size_t depth = growth->path.count;

	vec_push(&growth->tree.rows,
		 (struct task_row){ task, depth ? growth->path.items[depth - 1] : NO_TASK, depth });
	vec_push(&growth->path, task);
	growth->vertices[task].progress = ON_PATH;
}

static void add_cycle(struct growth *growth, uint32_t first)
{
	task_cycle cycle = { 0 };

	vec_for_each(task, &growth->path) {
		if (cycle.count || *task == first)
			vec_push(&cycle, *task);
	}
	vec_push(&growth->tree.cycles, cycle);
}

/* Without recursion, since tasks can await one another to any depth. */
static void descend(struct growth *growth, uint32_t root)
{
	enter(growth, root);
	while (growth->path.count) {
		struct vertex *vertex =
			&growth->vertices[growth->path.items[growth->path.count - 1]];

		if (vertex->next == vertex->awaited.count) {
			vertex->progress = PLACED;
			growth->path.count--;
			continue;
		}

		uint32_t child = vertex->awaited.items[vertex->next++];

		if (growth->vertices[child].progress < ON_PATH)
			enter(growth, child);
		else if (growth->vertices[child].progress == ON_PATH &&
			 growth->tree.cycles.count < CYCLES_MAX)
			add_cycle(growth, child);
	}
}

/* A task that no root leads to is in a cycle, or under one. */
static uint32_t climb_to_cycle(struct growth *growth, uint32_t task)
{
	while (growth->vertices[task].progress == NOT_REACHED) {
		growth->vertices[task].progress = CLIMBED;
		task = growth->tasks[task].awaiters.items[0];
	}
	return task;
}

static bool is_default_name(const char *name)
{
	size_t prefix_sz = strlen(DEFAULT_NAME_PREFIX);

	return text_starts_with(name, DEFAULT_NAME_PREFIX) && name[prefix_sz] &&
	       !name[prefix_sz + strspn(name + prefix_sz, "0123456789")];
}

static uint64_t digest_task(const struct profile *profile, const struct snapshot_task *task,
			    const struct task_row *row, uint64_t children_digest)
{
	uint64_t digest = hash_step(children_digest, (uint64_t)task->node << 32 | task->tid);

	digest = hash_step(digest, task->state << 2 | task->stack_is_steady << 1 |
					   task->awaiters_are_whole);
	digest = hash_step(digest, is_default_name(profile_string(profile, task->name))
					   ? UINT32_MAX
					   : task->name);
	vec_for_each(awaiter, &task->awaiters)
		digest = hash_step(digest, *awaiter == row->parent ? NO_TASK : *awaiter);
	vec_for_each(tid, &task->worker_tids)
		digest = hash_step(digest, *tid);
	return digest;
}

static void count_alike(struct growth *growth)
{
	struct task_row *rows = growth->tree.rows.items;
	struct table firsts = TABLE_OF(struct first_alike);

	for (size_t i = growth->tree.rows.count; i--;) {
		struct vertex *vertex = &growth->vertices[rows[i].task];

		vertex->digest = digest_task(growth->profile, &growth->tasks[rows[i].task],
					     &rows[i], vertex->digest);
		if (rows[i].parent != NO_TASK)
			growth->vertices[rows[i].parent].digest += vertex->digest;
	}
	for (uint32_t i = 0; i < growth->tree.rows.count; i++) {
		uint64_t key = hash_step(growth->vertices[rows[i].task].digest, rows[i].parent);

		if (!table_find(&firsts, &key))
			((struct first_alike *)table_upsert(&firsts, &key))->row = i;
		rows[((const struct first_alike *)table_find(&firsts, &key))->row].alike_cnt++;
	}
	table_clear(&firsts);
}

struct task_tree task_tree_grow(const struct profile *profile,
				const struct snapshot_process *process)
{
	uint32_t count = process->tasks.count;
	struct growth growth = { profile, process->tasks.items,
				 alloc_zeroed(count, sizeof(struct vertex)) };

	for (uint32_t task = 0; task < count; task++) {
		vec_for_each(awaiter, &growth.tasks[task].awaiters)
			vec_push(&growth.vertices[*awaiter].awaited, task);
	}
	for (uint32_t task = 0; task < count; task++) {
		if (!growth.tasks[task].awaiters.count)
			descend(&growth, task);
	}
	for (uint32_t task = 0; task < count; task++) {
		if (growth.vertices[task].progress != PLACED)
			descend(&growth, climb_to_cycle(&growth, task));
	}
	count_alike(&growth);
	for (uint32_t task = 0; task < count; task++)
		free(growth.vertices[task].awaited.items);
	free(growth.vertices);
	free(growth.path.items);
	return growth.tree;
}

void task_tree_free(struct task_tree *tree)
{
	vec_for_each(cycle, &tree->cycles)
		free(cycle->items);
	free(tree->cycles.items);
	free(tree->rows.items);
}
