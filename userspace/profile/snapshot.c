#include "profile/snapshot.h"

void snapshot_free(struct snapshot *snapshot)
{
	vec_for_each(process, &snapshot->processes) {
		vec_for_each(task, &process->tasks) {
			free(task->awaiters.items);
			free(task->worker_tids.items);
		}
		vec_for_each(thread, &process->threads)
			free(thread->locals.items);
		free(process->tasks.items);
		free(process->threads.items);
		free(process->greenlets.items);
	}
	free(snapshot->processes.items);
	profile_free(snapshot->profile);
}

const struct snapshot_thread *snapshot_lock_owner(const struct snapshot_process *process,
						  const struct snapshot_thread *thread)
{
	for (size_t i = 0; thread->lock_owner_tid && i < process->threads.count; i++) {
		if (process->threads.items[i].tid == thread->lock_owner_tid)
			return &process->threads.items[i];
	}
	return NULL;
}

bool snapshot_is_deadlocked(const struct snapshot_process *process,
			    const struct snapshot_thread *thread)
{
	const struct snapshot_thread *owner = snapshot_lock_owner(process, thread);

	for (size_t i = 0; owner && owner != thread && i < process->threads.count; i++)
		owner = snapshot_lock_owner(process, owner);
	return owner == thread;
}
