/* A process's cgroups, of either version, and what their paths say of its container and pod. */
#pragma once

#include "util/alloc.h"
#include "util/failure.h"

#include <limits.h>
#include <sys/types.h>

#define CONTAINER_ID_DIGITS 64

struct cgroup {
	const char *controllers; /* empty for version 2 */
	const char *path;
};

struct cgroups {
	char *text; /* what the list points into */
	VEC(struct cgroup) list;
};

/* They are empty if the process has gone. */
struct cgroups cgroups_read(pid_t pid);
/* For the caller to free, or NULL. */
char *cgroups_read_text(pid_t pid);
/* Takes over text in the form of /proc/PID/cgroup, which may be NULL. */
struct cgroups cgroups_parse(char *text);
void cgroups_free(struct cgroups *cgroups);

/* The path that says most: version 2's, unless that is the root. NULL if there is none. */
const char *cgroups_main_path(const struct cgroups *cgroups);
bool cgroups_are_in_container(const struct cgroups *cgroups, const char *id_start);
/* These return text for the caller to free, or NULL. */
char *cgroups_container_id(const struct cgroups *cgroups);
char *cgroups_pod_uid(const struct cgroups *cgroups);
char *cgroups_systemd_service(const struct cgroups *cgroups);

/* A mount's root within its hierarchy, where it is mounted, and for version 1 its controllers. */
struct cgroup_mount {
	char root[PATH_MAX];
	char point[PATH_MAX];
	char options[256];
};

bool cgroup_mount_find(const char *controller, struct cgroup_mount *out);
/* The folder of a process's cgroup, for the caller to free. NULL if it is outside the mount. */
char *cgroup_mount_folder_of(const struct cgroup_mount *mount, const struct cgroups *cgroups);

/* A cgroup with all that are under it. */
struct cgroup_tree {
	char *path;
	/* They list its hierarchy's controllers. Empty for version 2, and NULL for any. */
	char *mount_options;
};

/* Takes a folder of a cgroup file system, or a path as /proc/PID/cgroup has it. It must exist. */
bool cgroup_tree_find(const char *given_path, struct cgroup_tree *out, struct failure *failure);
bool cgroup_tree_has(const struct cgroup_tree *tree, const struct cgroups *cgroups);
void cgroup_tree_free(struct cgroup_tree *tree);
