/*
 * A folder with the hook's library and its Python files, where a target can read it. Each is new,
 * so a probe on its library reaches only the processes that this pitviper sent there.
 */
#pragma once

#include "util/failure.h"

#include <sys/types.h>

#define HOOK_FOLDER_PREFIX "pitviper-trace-"
#define HOOK_LIBRARY_PREFIX "pitviper-hook-"

struct hook_folder {
	char *path;	   /* as the target sees it */
	char *script_path; /* running it loads the hook */
	int library_fd;
	int fd;
	int parent_fd;
	bool is_in_shared_place; /* anyone could make another of its name, once it is gone */
};

/* Makes it in the file system that this process sees. */
struct hook_folder *hook_folder_new(pid_t pid, struct failure *failure);
bool hook_folder_is_seen_by(const struct hook_folder *folder, pid_t pid);
/* is_still_named: processes live on that have it on their PYTHONPATH. */
void hook_folder_free(struct hook_folder *folder, bool is_still_named);
