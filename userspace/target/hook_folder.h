/*
 * A folder with the hook's library and its Python files, where a target can read it. Each is new,
 * so a probe on its library reaches only the processes that this pitviper sent there.
 */
#pragma once

#include "profile/short_file.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

#define HOOK_LIBRARY_PREFIX "pitviper-hook-"
#define HOOK_MARKS_NAME "pitviper-request-marks.py"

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
/* Completes it. The options are those of enum hook_option. */
bool hook_folder_write_script(const struct hook_folder *folder, uint64_t session_id,
			      unsigned options, struct failure *failure);
/*
 * Marks it as named in a request to a process. If pitviper is killed, the folder then stays for as
 * long as that process lives, which would print an error on finding the script gone.
 */
void hook_folder_mark_awaited(const struct hook_folder *folder, pid_t pid, bool is_awaited);
bool hook_folder_is_seen_by(const struct hook_folder *folder, pid_t pid);
/* is_still_named: processes live on that have it on their PYTHONPATH. */
void hook_folder_free(struct hook_folder *folder, bool is_still_named);
