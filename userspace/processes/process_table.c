#include "processes/process_table.h"

#include "cpython/thread_names.h"

struct followed_process *process_by_pid(const struct process_table *table, pid_t pid)
{
	for_each_live_process(process, table) {
		if (process->pid == pid && read_once(process->slot->live_thread_cnt))
			return process;
	}
	return NULL;
}

struct followed_process *process_by_id(const struct process_table *table, uint64_t id)
{
	for_each_live_process(process, table) {
		if (process->id == id)
			return process;
	}
	return NULL;
}

struct followed_thread *thread_by_id(const struct process_table *table, uint64_t id)
{
	const struct thread_by_id *entry = table_find(&table->threads, &id);

	return entry ? entry->thread : NULL;
}

struct interpreter *process_interpreter(const struct followed_process *process)
{
	return process && process->slot && process->image_id == read_once(process->slot->image_id)
		       ? process->interpreter
		       : NULL;
}

/* Its writers run with interrupts off, or for a few instructions, so a loop on this ends soon. */
static bool was_being_written(const struct thread_slot *slot, uint32_t sequence)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return sequence % 2 || sequence != read_once(slot->sequence);
}

void thread_read_clock(const struct followed_thread *thread, const uint32_t *epoch,
		       struct thread_clock *out)
{
	const struct thread_slot *slot = thread->slot;
	uint32_t sequence;

	do {
		sequence = __atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE);
		*out = epoch && read_once(slot->epoch) == *epoch ? slot->clock_before_cut
								 : slot->clock;
	} while (was_being_written(slot, sequence));
}

void thread_read_slot(const struct followed_thread *thread, struct thread_slot *out)
{
	uint32_t sequence;

	do {
		sequence = __atomic_load_n(&thread->slot->sequence, __ATOMIC_ACQUIRE);
		*out = *thread->slot;
	} while (was_being_written(thread->slot, sequence));
}

char *thread_name(const struct followed_thread *thread)
{
	const struct followed_process *process = thread->process;
	char comm[COMM_SZ + 1] = "";

	memcpy(comm, thread->slot->comm, COMM_SZ);
	return thread->name
		       ? alloc_string(thread->name)
		       : py_thread_default_name(*process->python &&
							thread->slot->tid == (uint32_t)process->pid,
						comm);
}
