/*
 * A file is a checksum and then the request. It is renamed into place, which is enough for a kill.
 * It isn't synced, since a busy host writes hundreds. The checksum finds a power cut's harm.
 */
#include "agent/spool_files.h"

#include "util/duration.h"
#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define UNFINISHED_NAME "unfinished"
#define BLOCK_BYTES 4096
#define MAX_REQUEST_BYTES (4 << 20)
#define MAX_ID (1ULL << 62)
/* The agent before this one may still be ending. */
#define LOCK_WAIT_NS (10 * NS_PER_S)
#define LOCK_POLL_US 20000

struct file_name {
	char text[64];
};

static struct file_name name_of(const struct spool_file *file)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%012" PRIu64 "-%" PRIu64 ".%s", file->id,
		 file->time_unix_ns, push_formats[file->format].file_suffix);
	return name;
}

static bool parse_name(const char *name, struct spool_file *file)
{
	char *end;

	file->id = strtoull(name, &end, 10);
	file->time_unix_ns = *end == '-' ? strtoull(end + 1, NULL, 10) : 0;
	for (file->format = 0; file->format < PUSH_FORMAT_CNT; file->format++) {
		if (!strcmp(name, name_of(file).text))
			return file->id && file->id < MAX_ID;
	}
	return false;
}

static uint64_t checksum_of(const struct spool_file *file, const uint8_t *bytes)
{
	return XXH3_64bits_withSeed(bytes, file->size, file->time_unix_ns);
}

uint64_t spool_file_disk_bytes(const struct spool_file *file)
{
	return (sizeof(uint64_t) + file->size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static bool lock_folder(int fd)
{
	uint64_t deadline_ns = monotonic_ns() + LOCK_WAIT_NS;

	/* Any other error is that of a file system without locks. */
	while (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		if (monotonic_ns() > deadline_ns)
			return false;
		usleep(LOCK_POLL_US);
	}
	return true;
}

static bool claim_folder(int fd, const char *path, uid_t uid, gid_t gid, struct failure *failure)
{
	struct stat status;

	if (!lock_folder(fd))
		return fail(failure, "another agent is using %s. Give each its own --dir.", path);
	/* Only what differs, so that a restart needs no CAP_FOWNER. */
	if (fstat(fd, &status) || ((status.st_mode & ACCESSPERMS) != 0700 && fchmod(fd, 0700)) ||
	    (status.st_uid != uid && fchown(fd, uid, gid)))
		return fail(failure,
			    "can't give the spool %s to user %u, who pushes: %s. "
			    "Grant CAP_CHOWN, or make that folder with this owner and mode 0700.",
			    path, uid, strerror(errno));
	return true;
}

int spool_make_folder(const char *path, uid_t uid, gid_t gid, struct failure *failure)
{
	int fd = !mkdir(path, 0700) || errno == EEXIST
			 ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
			 : -1;

	if (fd < 0) {
		failure_set(failure,
			    "can't open the spool %s: %s. It must be a folder and not a link, "
			    "in a --dir that can be written.",
			    path, strerror(errno));
	} else if (!claim_folder(fd, path, uid, gid, failure)) {
		close(fd);
		return -1;
	}
	return fd;
}

static int compare_ids(const void *a, const void *b)
{
	return compare_numbers(((const struct spool_file *)a)->id,
			       ((const struct spool_file *)b)->id);
}

static void list_file(int folder_fd, const char *name, spool_file_list *out)
{
	struct spool_file file = {};
	struct stat status;

	if (!parse_name(name, &file) || fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW))
		return;
	/* A longer file then fails its checksum, and doesn't push the sound ones out. */
	file.size = min_u64(excess_u64(status.st_size, sizeof(uint64_t)), MAX_REQUEST_BYTES);
	vec_push(out, file);
}

bool spool_list_files(int folder_fd, spool_file_list *out)
{
	int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return false;
	unlinkat(folder_fd, UNFINISHED_NAME, 0);
	for (const struct dirent *entry; (entry = readdir(folder));)
		list_file(folder_fd, entry->d_name, out);
	closedir(folder);
	vec_sort(out, compare_ids);
	return true;
}

int spool_write_file(int folder_fd, const struct spool_file *file, const uint8_t *bytes)
{
	int fd = openat(folder_fd, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	uint64_t checksum = checksum_of(file, bytes);
	bool is_written = fd >= 0 && file_write_fully(fd, &checksum, sizeof(checksum)) &&
			  file_write_fully(fd, bytes, file->size);
	int error = is_written ? 0 : errno;

	if (fd >= 0 && close(fd) && !error)
		error = errno;
	if (!error && renameat(folder_fd, UNFINISHED_NAME, folder_fd, name_of(file).text))
		error = errno;
	if (error)
		unlinkat(folder_fd, UNFINISHED_NAME, 0);
	return error;
}

uint8_t *spool_read_file(int folder_fd, const struct spool_file *file)
{
	/* O_NONBLOCK, in case a pipe has taken its place. */
	int fd = openat(folder_fd, name_of(file).text,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	uint8_t *bytes = alloc_resize(NULL, file->size + 1, 1);
	uint64_t checksum;
	bool is_sound = file_read_fully(fd, &checksum, sizeof(checksum)) == sizeof(checksum) &&
			file_read_fully(fd, bytes, file->size) == (ssize_t)file->size &&
			checksum == checksum_of(file, bytes);

	close(fd);
	if (is_sound)
		return bytes;
	free(bytes);
	return NULL;
}

void spool_delete_file(int folder_fd, const struct spool_file *file)
{
	unlinkat(folder_fd, name_of(file).text, 0);
}
