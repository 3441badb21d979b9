/* Makes the process table, and frees what it no longer needs. */
#include "processes/internal.h"

struct process_tracker *processes_new(struct recording_env *env, bool uses_gc_probes)
{
	struct process_tracker *tracker = alloc_zeroed(1, sizeof(*tracker));
	struct process_table table = {
		.env = env,
		.process_in_slot = alloc_zeroed(env->max_threads, sizeof(void *)),
		.thread_in_slot = alloc_zeroed(env->max_threads, sizeof(void *)),
		.process_ids = SET_OF(uint64_t),
		.threads = TABLE_OF(struct thread_by_id),
		.families = TABLE_OF(struct process_family),
	};

	tracker->env = env;
	tracker->table = alloc_copy(&table, sizeof(table));
	tracker->uses_gc_probes = uses_gc_probes;
	tracker->discovery.candidates = TABLE_OF(struct candidate);
	tracker->others.programs = TABLE_OF(struct program);
	tracker->cgroups = TABLE_OF(struct known_cgroups);
	tracker->executables = TABLE_OF(struct executable);
	tracker->binaries = TABLE_OF(struct known_binary);
	return tracker;
}

struct process_table *processes_table(const struct process_tracker *tracker)
{
	return tracker->table;
}

static void process_free(struct process_tracker *tracker, struct followed_process *process)
{
	process_detach_gc_probes(tracker, process);
	interpreter_free(process->interpreter);
	labels_free(&process->labels);
	free(process->command);
	free(process);
}

void processes_forget_ended(struct process_tracker *tracker, uint64_t history_start_ns)
{
	struct process_table *table = tracker->table;
	struct table kept_threads = TABLE_OF(struct thread_by_id);
	size_t kept_cnt = 0;

	table_clear(&table->process_ids);
	table_for_each(struct thread_by_id, entry, &table->threads) {
		struct followed_thread *thread = entry->thread;

		thread->is_retired = thread->fully_counted;
		if (thread->is_retired && thread->slot->clock.since_ns <= history_start_ns &&
		    !thread->process->pin_cnt) {
			thread_free(thread);
			continue;
		}
		*(struct thread_by_id *)table_upsert(&kept_threads, &entry->key) = *entry;
		table_intern(&table->process_ids, &thread->process->id);
	}
	table_clear(&table->threads);
	table->threads = kept_threads;
	vec_for_each(process, &table->processes) {
		if ((*process)->slot)
			table_intern(&table->process_ids, &(*process)->id);
		if (table_find(&table->process_ids, &(*process)->id))
			table->processes.items[kept_cnt++] = *process;
		else
			process_free(tracker, *process);
	}
	table->processes.count = kept_cnt;
	families_forget_gone(table);
}

void processes_free(struct process_tracker *tracker)
{
	struct process_table *table = tracker->table;

	table_for_each(struct thread_by_id, entry, &table->threads)
		thread_free(entry->thread);
	vec_for_each(process, &table->processes)
		process_free(tracker, *process);
	table_clear(&table->threads);
	table_clear(&table->process_ids);
	families_free(table);
	free(table->processes.items);
	free(table->process_in_slot);
	free(table->thread_in_slot);
	free(table);
	table_clear(&tracker->discovery.candidates);
	known_cgroups_forget(tracker);
	executables_forget(tracker);
	descriptions_prune(tracker, NEVER_NS);
	free(tracker->descriptions.items);
	programs_free(tracker);
	health_free(tracker);
	free(tracker);
}
