#include "profile/snapshot.h"

void snapshot_free(struct snapshot *snapshot)
{
	vec_for_each(process, &snapshot->processes) {
		vec_for_each(task, &process->tasks) {
			free(task->awaiters.items);
			free(task->worker_tids.items);
		}
		free(process->tasks.items);
		free(process->threads.items);
	}
	free(snapshot->processes.items);
	profile_free(snapshot->profile);
}
