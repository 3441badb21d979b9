/*
 * Remembers each set of cgroups by BPF's id for it. A process can then be placed and labelled with
 * no look at /proc, even once it is gone, and BPF can pass over those outside the scope.
 */
#include "processes/internal.h"

void known_cgroups_forget(struct process_tracker *tracker)
{
	table_for_each(struct known_cgroups, known, &tracker->cgroups) {
		probe_tell_membership(tracker->env->probe, known->key, MEMBERSHIP_UNKNOWN);
		cgroups_free(&known->cgroups);
	}
	table_clear(&tracker->cgroups);
}

const struct known_cgroups *known_cgroups_find(struct process_tracker *tracker, uint64_t id,
					       pid_t pid)
{
	struct known_cgroups *known = table_find(&tracker->cgroups, &id);

	if (known || tracker->env->is_trace)
		return known;

	const struct scope *scope = tracker->env->scope;
	struct cgroups cgroups = cgroups_read(pid);

	/* It may have moved or ended since BPF saw it. */
	if (!cgroups.list.count || probe_identify(tracker->env->probe, pid).cgroups_id != id) {
		cgroups_free(&cgroups);
		return NULL;
	}
	if (tracker->cgroups.count >= KNOWN_CGROUPS_MAX)
		known_cgroups_forget(tracker);
	known = table_upsert(&tracker->cgroups, &id);
	known->cgroups = cgroups;
	known->is_inside = !scope || scope_has_cgroups(scope, &cgroups);
	probe_tell_membership(tracker->env->probe, id,
			      known->is_inside ? MEMBERSHIP_INSIDE : MEMBERSHIP_OUTSIDE);
	return known;
}
