/* Where a process runs, and which service it is. Most of this is the process's own word. */
#pragma once

#include "profile/profile.h"
#include "target/cgroups.h"
#include "target/proc.h"

enum found_label {
	FOUND_CGROUP,
	FOUND_CONTAINER,
	FOUND_POD,
	FOUND_POD_UID,
	FOUND_NAMESPACE,
	FOUND_SERVICE,
	FOUND_LABEL_CNT,
};

struct labels {
	char *values[FOUND_LABEL_CNT]; /* valid UTF-8, or NULL */
};

/* Replaces them all. `command` is the process's, with spaces between its words. */
void labels_read(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
		 const char *command);
/* Likewise, for a caller that has the environment. The process may be gone. */
void labels_find(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
		 const char *command, struct proc_words environment);
/* For all processes of that name in those cgroups, so the service is not the word of one. */
void labels_read_of_program(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
			    const char *name);
void labels_copy(struct labels *labels, const struct labels *from);
void labels_free(struct labels *labels);
void labels_add_to_profile(const struct labels *labels, struct profile *profile, uint32_t process);

/* For the caller to free, or NULL. */
char *labels_service_of_command(const char *command);
/* If not, it is a title, or a program that embeds Python. */
bool labels_command_runs_python(const char *command);
