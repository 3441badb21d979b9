#include "profile/snapshot.h"

void snapshot_free(struct snapshot *snapshot)
{
	vec_for_each(process, &snapshot->processes)
		free(process->threads.items);
	free(snapshot->processes.items);
	profile_free(snapshot->profile);
}
