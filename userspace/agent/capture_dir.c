#include "agent/capture_dir.h"

#include "target/invoker.h"
#include "util/alloc.h"
#include "util/duration.h"
#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NAME_TO_SECONDS "pitviper-%Y%m%dT%H%M%S."
/* For file systems without O_TMPFILE. One name will do, since the folder is locked. */
#define UNFINISHED_NAME ".pitviper-unfinished"

struct name {
	char text[64];
};

struct kept_file {
	uint64_t start_unix_ms;
	uint64_t bytes;
};

struct capture_dir {
	struct capture_dir_options options;
	struct invoker invoker;
	int fd;
	VEC(struct kept_file) files; /* oldest first */
	struct timespec known_mtime; /* while the folder has it, that list is right */
	uint64_t deleted_cnt;
};

static struct name name_of(uint64_t start_unix_ms)
{
	time_t seconds = (time_t)(start_unix_ms / 1000);
	struct name name;
	struct tm parts;
	size_t size =
		strftime(name.text, sizeof(name.text), NAME_TO_SECONDS, gmtime_r(&seconds, &parts));

	snprintf(name.text + size, sizeof(name.text) - size, "%03uZ.pvp",
		 (unsigned int)(start_unix_ms % 1000));
	return name;
}

/* Only a name that the agent would spell the same way. */
static bool parse_name(const char *name, uint64_t *out_start_unix_ms)
{
	struct tm parts = { 0 };
	const char *rest = strptime(name, NAME_TO_SECONDS, &parts);

	if (!rest)
		return false;
	*out_start_unix_ms = timegm(&parts) * 1000ULL + strtoul(rest, NULL, 10);
	return !strcmp(name, name_of(*out_start_unix_ms).text);
}

static bool is_own_file(const struct capture_dir *dir, const char *name, struct stat *status)
{
	return !fstatat(dir->fd, name, status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status->st_mode);
}

static int compare_files(const void *a, const void *b)
{
	return compare_numbers(((const struct kept_file *)a)->start_unix_ms,
			       ((const struct kept_file *)b)->start_unix_ms);
}

static void list_files(struct capture_dir *dir)
{
	int fd = openat(dir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct kept_file file;
	struct stat status;

	if (!listing) {
		if (fd >= 0)
			close(fd);
		return;
	}
	dir->files.count = 0;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (!parse_name(entry->d_name, &file.start_unix_ms) ||
		    !is_own_file(dir, entry->d_name, &status))
			continue;
		file.bytes = status.st_size;
		vec_push(&dir->files, file);
	}
	closedir(listing);
	vec_sort(&dir->files, compare_files);
}

/* Returns whether it changed since the last call. */
static bool note_mtime(struct capture_dir *dir)
{
	struct timespec known = dir->known_mtime;
	struct stat status;

	if (fstat(dir->fd, &status))
		return true;
	dir->known_mtime = status.st_mtim;
	return known.tv_sec != status.st_mtim.tv_sec || known.tv_nsec != status.st_mtim.tv_nsec;
}

struct capture_dir_usage capture_dir_usage(const struct capture_dir *dir)
{
	struct capture_dir_usage usage = { dir->files.count, 0, dir->deleted_cnt };

	vec_for_each(file, &dir->files)
		usage.bytes += file->bytes;
	return usage;
}

/* Before the write, so that the folder is never over its size, and a full disk can recover. */
static void make_room(struct capture_dir *dir, uint64_t coming_bytes)
{
	uint64_t oldest_unix_ms = excess_u64(unix_ns(), dir->options.keep_ns) / NS_PER_MS;
	uint64_t bytes = capture_dir_usage(dir).bytes + coming_bytes;
	size_t kept_cnt = 0;

	vec_for_each(file, &dir->files) {
		if ((file->start_unix_ms < oldest_unix_ms || bytes > dir->options.max_bytes) &&
		    (!unlinkat(dir->fd, name_of(file->start_unix_ms).text, 0) || errno == ENOENT)) {
			bytes -= file->bytes;
			dir->deleted_cnt++;
		} else {
			dir->files.items[kept_cnt++] = *file;
		}
	}
	dir->files.count = kept_cnt;
}

/* As with record's captures. Some file systems have no owners, and the data matters more. */
static bool give_to_invoker(const struct capture_dir *dir, int fd)
{
	return !dir->invoker.via_sudo || !fchown(fd, dir->invoker.uid, dir->invoker.gid);
}

static bool explain(const struct capture_dir *dir, struct failure *failure)
{
	return fail(failure, "can't write captures in %s: %s. %s give --dir another folder.",
		    dir->options.path, strerror(errno),
		    errno == ENOSPC || errno == EDQUOT ? "Free some space, lower --max-size, or"
		    : errno == ENOENT		       ? "Create the folder above it, or"
						       : "Fix that, or");
}

static bool take_folder(struct capture_dir *dir, struct failure *failure)
{
	const char *path = dir->options.path;
	bool is_new = !mkdir(path, 0700);

	if (!is_new && errno != EEXIST)
		return explain(dir, failure);

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0));

	if (fd < 0)
		return explain(dir, failure);
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close(fd);
		return fail(failure,
			    "another agent is writing to %s. Stop that one, or give --dir another "
			    "folder.",
			    path);
	}
	if (is_new)
		give_to_invoker(dir, fd);
	if (dir->fd >= 0)
		close(dir->fd);
	dir->fd = fd;
	unlinkat(fd, UNFINISHED_NAME, 0);
	note_mtime(dir);
	list_files(dir);
	return true;
}

/* Not access(), which asks about the real user and ignores capabilities. */
static bool check_writable(const struct capture_dir *dir, struct failure *failure)
{
	return !faccessat(dir->fd, ".", W_OK | X_OK, AT_EACCESS) || explain(dir, failure);
}

struct capture_dir *capture_dir_open(const struct capture_dir_options *options,
				     struct failure *failure)
{
	struct capture_dir *dir = alloc_zeroed(1, sizeof(*dir));

	*dir = (struct capture_dir){ .options = *options, .invoker = invoker_find(), .fd = -1 };
	if (take_folder(dir, failure) && check_writable(dir, failure))
		return dir;
	capture_dir_close(dir);
	return NULL;
}

void capture_dir_close(struct capture_dir *dir)
{
	if (!dir)
		return;
	if (dir->fd >= 0)
		close(dir->fd);
	free(dir->files.items);
	free(dir);
}

static bool link_nameless(const struct capture_dir *dir, int fd, const char *name)
{
	char path[32];

	/* AT_EMPTY_PATH would need CAP_DAC_READ_SEARCH. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return !linkat(AT_FDCWD, path, dir->fd, name, AT_SYMLINK_FOLLOW);
}

static bool rename_unfinished(const struct capture_dir *dir, const char *name)
{
	/* NFS lacks the flag, but a link replaces nothing either. */
	return !renameat2(dir->fd, UNFINISHED_NAME, dir->fd, name, RENAME_NOREPLACE) ||
	       (errno == EINVAL && !linkat(dir->fd, UNFINISHED_NAME, dir->fd, name, 0));
}

static bool write_file(const struct capture_dir *dir, const char *name, const void *bytes,
		       size_t size, struct failure *failure)
{
	int fd = openat(dir->fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	bool is_nameless = fd >= 0;

	if (!is_nameless)
		fd = openat(dir->fd, UNFINISHED_NAME, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
			    0600);

	bool written =
		(fd >= 0 && file_write_fully(fd, bytes, size) && !fsync(fd) &&
		 (is_nameless ? link_nameless(dir, fd, name) : rename_unfinished(dir, name))) ||
		explain(dir, failure);

	if (written)
		give_to_invoker(dir, fd);
	if (fd >= 0)
		close(fd);
	if (!is_nameless)
		unlinkat(dir->fd, UNFINISHED_NAME, 0);
	return written;
}

/* Somebody may clear out the captures by deleting or moving the whole folder. */
static bool is_still_at_path(const struct capture_dir *dir)
{
	struct stat held, named;

	return !fstat(dir->fd, &held) && !stat(dir->options.path, &named) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool capture_dir_add(struct capture_dir *dir, uint64_t start_unix_ns, const void *bytes,
		     size_t size, struct failure *failure)
{
	struct kept_file file = { start_unix_ns / NS_PER_MS, size };

	if (!is_still_at_path(dir) && !take_folder(dir, failure))
		return false;
	if (note_mtime(dir))
		list_files(dir);
	make_room(dir, size);

	bool written = write_file(dir, name_of(file.start_unix_ms).text, bytes, size, failure);

	if (written)
		vec_push(&dir->files, file);
	note_mtime(dir);
	return written;
}
