#include "target/hook_folder.h"

#include "target/proc.h"
#include "util/duration.h"
#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define SCRIPT_NAME "enter.py"
#define SETTINGS_BLANK "@SETTINGS@"
#define MODULE_FOLDER "module"
#define AWAITED_PREFIX "awaited-by-"
/* Younger than this, a folder may not be locked yet. */
#define STALE_AGE_S 60

#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name                   \
		"_end:\n.popsection");                                                             \
	extern const char name[] __attribute__((visibility("hidden"))), /* NOLINT */               \
		name##_end[] __attribute__((visibility("hidden")))

EMBED(hook_library, HOOK_LIBRARY_PATH);
EMBED(enter_script, "userspace/hook/python/enter.py");
EMBED(marks_script, "userspace/hook/python/request_marks.py");
EMBED(site_script, "userspace/hook/python/sitecustomize.py");
EMBED(pitviper_module, "userspace/hook/python/module/pitviper.py");

/* The name tells whether a library that a target has loaded already is this one, with its marks. */
static char *library_name(void)
{
	uint64_t seed =
		XXH3_64bits(marks_script, (uintptr_t)marks_script_end - (uintptr_t)marks_script);

	return alloc_format(
		HOOK_LIBRARY_PREFIX "%016" PRIx64 ".so",
		XXH3_64bits_withSeed(hook_library,
				     (uintptr_t)hook_library_end - (uintptr_t)hook_library, seed));
}

static bool write_file(int folder_fd, const char *name, const char *start, const char *end)
{
	int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	bool written = fd >= 0 && !fchmod(fd, 0444) &&
		       file_write_fully(fd, start, (uintptr_t)end - (uintptr_t)start);

	return fd >= 0 && !close(fd) && written;
}

/* For an error that any place would give. Returns whether it is one. */
static bool explain_own_limit(int error, struct failure *failure)
{
	if (error == EFBIG)
		failure_set(failure, "can't write the hook's files: they are over pitviper's limit "
				     "on file size. Raise it with ulimit -f, or LimitFSIZE.");
	else if (error == EMFILE)
		failure_set(failure,
			    "can't write the hook's files: pitviper is at its limit on open "
			    "descriptors. Raise it with ulimit -n, or LimitNOFILE.");
	return error == EFBIG || error == EMFILE;
}

/* PEP 768 doesn't tell a script its own path. */
bool hook_folder_write_script(const struct hook_folder *folder, uint64_t session_id,
			      unsigned options, struct failure *failure)
{
	size_t size = (uintptr_t)enter_script_end - (uintptr_t)enter_script;
	const char *blank = memmem(enter_script, size, SETTINGS_BLANK, strlen(SETTINGS_BLANK));
	int before_sz = (int)(blank - enter_script);
	int after_sz = (int)(size - before_sz - strlen(SETTINGS_BLANK));
	char *name = library_name();
	char *script =
		alloc_format("%.*s%s %s %" PRIu64 " %u%.*s", before_sz, enter_script, folder->path,
			     name, session_id, options, after_sz, blank + strlen(SETTINGS_BLANK));
	bool written = write_file(folder->fd, SCRIPT_NAME, script, script + strlen(script));

	if (!written && !explain_own_limit(errno, failure))
		failure_set(
			failure,
			"can't write %s: %s. Make room there, or use a plain 'pitviper record'.",
			folder->script_path, strerror(errno));
	free(script);
	free(name);
	return written;
}

/* A file in the place of __pycache__ keeps Python from adding to a folder. */
static bool fill(struct hook_folder *folder)
{
	char *name = library_name();
	int fd = folder->fd;
	bool filled = write_file(fd, name, hook_library, hook_library_end) &&
		      write_file(fd, "sitecustomize.py", site_script, site_script_end) &&
		      write_file(fd, HOOK_MARKS_NAME, marks_script, marks_script_end) &&
		      write_file(fd, "__pycache__", NULL, NULL) &&
		      !mkdirat(fd, MODULE_FOLDER, 0755) && !fchmodat(fd, MODULE_FOLDER, 0755, 0) &&
		      write_file(fd, MODULE_FOLDER "/pitviper.py", pitviper_module,
				 pitviper_module_end) &&
		      write_file(fd, MODULE_FOLDER "/__pycache__", NULL, NULL) && !fchmod(fd, 0755);

	folder->library_fd = filled ? openat(fd, name, O_RDONLY | O_CLOEXEC) : -1;
	free(name);
	return folder->library_fd >= 0;
}

static DIR *list_folder(int parent_fd, const char *name)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

static void remove_files(int parent_fd, const char *name)
{
	DIR *list = list_folder(parent_fd, name);

	for (const struct dirent *entry; list && (entry = readdir(list));)
		unlinkat(dirfd(list), entry->d_name, 0);
	if (list)
		closedir(list);
}

static void remove_folder(int parent_fd, const char *name, int fd)
{
	remove_files(fd, MODULE_FOLDER);
	unlinkat(fd, MODULE_FOLDER, AT_REMOVEDIR);
	remove_files(fd, ".");
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static char *awaited_mark_name(pid_t pid)
{
	return alloc_format(AWAITED_PREFIX "%d-%" PRIu64, pid, proc_start_ticks(pid));
}

void hook_folder_mark_awaited(const struct hook_folder *folder, pid_t pid, bool is_awaited)
{
	char *name = awaited_mark_name(pid);

	if (is_awaited)
		write_file(folder->fd, name, NULL, NULL);
	else
		unlinkat(folder->fd, name, 0);
	free(name);
}

static bool has_live_mark(DIR *folder)
{
	bool is_so = false;

	for (const struct dirent *entry; !is_so && (entry = readdir(folder));) {
		if (!text_starts_with(entry->d_name, AWAITED_PREFIX))
			continue;

		char *live_name = awaited_mark_name(
			(pid_t)strtol(entry->d_name + strlen(AWAITED_PREFIX), NULL, 10));

		is_so = !strcmp(entry->d_name, live_name);
		free(live_name);
	}
	return is_so;
}

/* Those of a pitviper that was killed. One that runs holds a lock on its own. */
static void remove_stale_folders(int parent_fd)
{
	DIR *list = list_folder(parent_fd, ".");

	for (const struct dirent *entry; list && (entry = readdir(list));) {
		DIR *folder = text_starts_with(entry->d_name, HOOK_FOLDER_PREFIX)
				      ? list_folder(parent_fd, entry->d_name)
				      : NULL;
		struct stat status;

		if (!folder)
			continue;
		if (!fstat(dirfd(folder), &status) && status.st_uid == geteuid() &&
		    status.st_mtime < time(NULL) - STALE_AGE_S &&
		    !flock(dirfd(folder), LOCK_EX | LOCK_NB) && !has_live_mark(folder))
			remove_folder(parent_fd, entry->d_name, dirfd(folder));
		closedir(folder);
	}
	if (list)
		closedir(list);
}

void hook_folder_free(struct hook_folder *folder, bool is_still_named)
{
	if (!folder)
		return;
	if (folder->fd >= 0 && !(is_still_named && folder->is_in_shared_place))
		remove_folder(folder->parent_fd, text_base_name(folder->path), folder->fd);

	const int fds[] = { folder->library_fd, folder->fd, folder->parent_fd };

	for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	free(folder->path);
	free(folder->script_path);
	free(folder);
}

/* Whoever owns the place could have swapped the new folder for another. */
static bool make_folder(struct hook_folder *folder)
{
	const char *name = text_base_name(folder->path);
	struct stat status;

	if (mkdirat(folder->parent_fd, name, 0700))
		return false;

	int fd = openat(folder->parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && !fstat(fd, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & 077) && !flock(fd, LOCK_SH))
		folder->fd = fd;
	else if (fd >= 0)
		close(fd);
	return folder->fd >= 0;
}

static struct hook_folder *try_place(pid_t pid, const char *place)
{
	struct hook_folder *folder = alloc_zeroed(1, sizeof(*folder));
	unsigned long long random_number = 0;
	struct statvfs file_system;
	struct stat status;

	if (getrandom(&random_number, sizeof(random_number), GRND_NONBLOCK) < 0)
		random_number = unix_ns();
	folder->path = alloc_format("%s/" HOOK_FOLDER_PREFIX "%016llx", place, random_number);
	folder->script_path = alloc_format("%s/" SCRIPT_NAME, folder->path);
	folder->library_fd = folder->fd = -1;
	errno = 0;
	folder->parent_fd = proc_find_in_root(pid, place);
	if (folder->parent_fd >= 0 && !fstat(folder->parent_fd, &status) &&
	    status.st_mode & S_IXOTH && !fstatvfs(folder->parent_fd, &file_system) &&
	    !(file_system.f_flag & ST_NOEXEC) && make_folder(folder) && fill(folder)) {
		folder->is_in_shared_place = status.st_mode & (S_IWGRP | S_IWOTH);
		if (!folder->is_in_shared_place)
			remove_stale_folders(folder->parent_fd);
		return folder;
	}

	int error = errno;

	hook_folder_free(folder, false);
	errno = error;
	return NULL;
}

struct hook_folder *hook_folder_new(pid_t pid, struct failure *failure)
{
	static const char *const places[] = { "/run", "/tmp", "/var/tmp", "/dev/shm" };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		struct hook_folder *folder = try_place(pid, places[i]);

		if (folder || explain_own_limit(errno, failure))
			return folder;
	}
	failure_set(failure,
		    "there is nowhere to put the hook's library: none of the target's /run, /tmp, "
		    "/var/tmp and /dev/shm can be both written and executed from. Mount a tmpfs "
		    "there without noexec, or use a plain 'pitviper record'.");
	return NULL;
}

bool hook_folder_is_seen_by(const struct hook_folder *folder, pid_t pid)
{
	int fd = proc_find_in_root(pid, folder->path);
	struct stat own, seen;
	bool is_same = fd >= 0 && !fstat(fd, &seen) && !fstat(folder->fd, &own) &&
		       own.st_dev == seen.st_dev && own.st_ino == seen.st_ino;

	if (fd >= 0)
		close(fd);
	return is_same;
}
