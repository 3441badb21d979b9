/*
 * Keeps a long recording's memory bounded. BPF sends each stack only once, so it is first told to
 * send again whatever it meets. A window later, what has neither come nor been counted is dropped,
 * unless the history has it.
 */
#include "stacks/internal.h"

/* Stacks, their frames and functions. Fewer are not worth it. */
#define EVICTION_MIN_ENTRIES 4096

static uint32_t count_entries(const struct stack_store *store)
{
	const struct catalog *catalog = &store->catalog;

	return catalog->functions.count + catalog->nodes.count + catalog->stacks.count +
	       store->task_stacks.count + store->labelled_stacks.count +
	       store->env->binaries.files.count +
	       (store->native ? store->native->stacks.stacks.count : 0);
}

bool stacks_are_evicting(const struct stack_store *store)
{
	return store->is_evicting;
}

void stacks_mark_used(void *context, uint64_t stack_id)
{
	struct stack_store *store = context;
	struct native_stack *native = native_find(store, stack_id);

	if (native)
		native->generation = store->catalog.generation;
	stack_id = native ? native->stack_id : stacks_resolve(store, stack_id);

	struct labelled_stack *labelled = table_find(&store->labelled_stacks, &stack_id);

	if (labelled)
		labelled->generation = store->catalog.generation;
	task_stacks_keep(&store->task_stacks, &store->catalog, stack_id);
}

void stacks_evict_unused(struct stack_store *store)
{
	if (store->is_evicting) {
		table_for_each(struct thread_by_id, entry, &store->table->threads)
			stacks_mark_used(store, read_once(entry->thread->slot->clock.stack_id));
		if (store->native)
			native_stacks_forget(&store->native->stacks, store->catalog.generation);
		labelled_stacks_forget(&store->labelled_stacks, &store->catalog,
				       &store->task_stacks);
		task_stacks_forget(&store->task_stacks, &store->catalog);
		catalog_forget(&store->catalog);
		py_binary_cache_trim(&store->env->binaries);
		store->kept_entry_cnt = count_entries(store);
		store->is_evicting = false;
	}
	if (count_entries(store) < store->kept_entry_cnt / 2 * 3 + EVICTION_MIN_ENTRIES)
		return;
	store->is_evicting = true;
	store->catalog.generation++;
	write_once(store->env->shared.control->sent_salt, hash_step(0, store->catalog.generation));
}
