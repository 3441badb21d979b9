/* A target that is a set of processes, which come and go. */
#pragma once

#include "target/cgroups.h"
#include "target/proc.h"

/* As Docker and podman list them. */
#define CONTAINER_ID_MIN_DIGITS 12

/* What the command line says. */
struct scope_request {
	bool is_all; /* in pitviper's PID namespace */
	const char *cgroup;
	const char *container;
};

struct scope {
	bool is_all;
	struct cgroup_tree cgroup;
	const char *container; /* the start of its id */
};

static inline int scope_request_cnt(const struct scope_request *request)
{
	return request->is_all + !!request->cgroup + !!request->container;
}

/* Fails if the cgroup or the container doesn't exist. The request must outlive the scope. */
bool scope_open(const struct scope_request *request, struct scope *out, struct failure *failure);
void scope_close(struct scope *scope);
bool scope_has_cgroups(const struct scope *scope, const struct cgroups *cgroups);
bool scope_has(const struct scope *scope, pid_t pid);
/* Those that are in it now, but for pitviper. */
void scope_list(const struct scope *scope, struct pid_list *out);
/* Such as "the cgroup /app", for the caller to free. */
char *scope_describe(const struct scope_request *request);
