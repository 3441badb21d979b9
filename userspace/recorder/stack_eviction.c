/*
 * Keeps a long recording's memory bounded. BPF sends each stack only once, so it is first told to
 * send again whatever it meets. A window later, what has neither come nor been counted is dropped,
 * unless the history has it.
 */
#include "recorder/internal.h"

#include "recorder/alarms.h"
#include "recorder/history.h"
#include "recorder/native.h"
#include "recorder/task_stacks.h"

/* Stacks, their frames and functions. Fewer are not worth it. */
#define FORGETTING_MIN_ENTRIES 4096

static uint32_t count_entries(const struct recorder *recorder)
{
	const struct catalog *catalog = &recorder->catalog;

	return catalog->functions.count + catalog->nodes.count + catalog->stacks.count +
	       recorder->task_stacks.count + recorder->binaries.files.count +
	       (recorder->native ? recorder->native->stacks.stacks.count : 0);
}

static void keep_stack(void *context, uint64_t stack_id)
{
	struct recorder *recorder = context;
	struct native_stack *native = native_find(recorder, stack_id);

	if (native)
		native->generation = recorder->catalog.generation;
	stack_id = native ? native->stack_id : native_resolve(recorder, stack_id);

	struct task_stack *tasks = table_find(&recorder->task_stacks, &stack_id);

	if (tasks)
		tasks->generation = recorder->catalog.generation;
	catalog_keep_stack(&recorder->catalog, stack_id);
}

void stacks_evict_unused(struct recorder *recorder)
{
	if (recorder->is_forgetting) {
		ledger_visit_stacks(&recorder->ledger, keep_stack, recorder);
		history_visit_stacks(recorder, keep_stack, recorder);
		alarms_visit_stacks(recorder->alarms, keep_stack, recorder);
		table_for_each(struct thread_by_id, entry, &recorder->threads)
			keep_stack(recorder, read_once(entry->thread->slot->clock.stack_id));
		if (recorder->native)
			native_stacks_forget(&recorder->native->stacks,
					     recorder->catalog.generation);
		task_stacks_forget(&recorder->task_stacks, &recorder->catalog);
		catalog_forget(&recorder->catalog);
		py_binary_cache_trim(&recorder->binaries);
		recorder->kept_entry_cnt = count_entries(recorder);
		recorder->is_forgetting = false;
	}
	if (count_entries(recorder) < recorder->kept_entry_cnt / 2 * 3 + FORGETTING_MIN_ENTRIES)
		return;
	recorder->is_forgetting = true;
	recorder->catalog.generation++;
	write_once(recorder->shared.control->sent_salt, hash_step(0, recorder->catalog.generation));
}
