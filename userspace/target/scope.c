#include "target/scope.h"

#include <unistd.h>

bool scope_has_cgroups(const struct scope *scope, const struct cgroups *cgroups)
{
	if (scope->container)
		return cgroups_are_in_container(cgroups, scope->container);
	return scope->is_all || cgroup_tree_has(&scope->cgroup, cgroups);
}

bool scope_has(const struct scope *scope, pid_t pid)
{
	if (scope->is_all)
		return true;

	struct cgroups cgroups = cgroups_read(pid);
	bool is_in = scope_has_cgroups(scope, &cgroups);

	cgroups_free(&cgroups);
	return is_in;
}

void scope_list(const struct scope *scope, struct pid_list *out)
{
	struct pid_list all = { 0 };

	proc_list_processes(&all);
	vec_for_each(pid, &all.pids) {
		if (*pid != getpid() && scope_has(scope, *pid))
			vec_push(&out->pids, *pid);
	}
	free(all.pids.items);
}

bool scope_open(const struct scope_request *request, struct scope *out, struct failure *failure)
{
	struct pid_list members = { 0 };

	*out = (struct scope){ .is_all = request->is_all, .container = request->container };
	if (!proc_check_mount(failure))
		return false;
	if (!request->container)
		return request->is_all || cgroup_tree_find(request->cgroup, &out->cgroup, failure);
	scope_list(out, &members);
	free(members.pids.items);
	return members.pids.count || fail(failure,
					  "no process is in the container %s. Check that it runs, "
					  "and that pitviper is on "
					  "its host or shares its PID namespace.",
					  request->container);
}

void scope_close(struct scope *scope)
{
	cgroup_tree_free(&scope->cgroup);
}

char *scope_describe(const struct scope_request *request)
{
	if (request->is_all)
		return alloc_string("this PID namespace");
	return request->cgroup ? alloc_format("the cgroup %s", request->cgroup)
			       : alloc_format("the container %s", request->container);
}
