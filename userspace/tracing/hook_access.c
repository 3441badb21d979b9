#include "tracing/hook_access.h"

#include "target/proc.h"
#include "util/duration.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARED_ANONYMOUS_NAME "/dev/zero (deleted)"

/* The descriptor stays with the memory that it was opened on, so a later exec can't misdirect it.
 */
static int open_if_awaited(const struct question_record *record)
{
	int fd = open(proc_path((pid_t)record->tid, "mem").text, O_RDWR | O_CLOEXEC);
	struct hook_question found;

	if (fd < 0 ||
	    (pread(fd, &found, sizeof(found), (off_t)record->exchange_addr) == sizeof(found) &&
	     !memcmp(&found, &record->question, sizeof(found))))
		return fd;
	close(fd);
	return -1;
}

bool hook_access_is_awaited(const struct question_record *record)
{
	int fd = open_if_awaited(record);

	return fd >= 0 && !close(fd);
}

static bool put(int fd, const struct question_record *record, size_t off, const void *data,
		size_t size)
{
	return !size ||
	       pwrite(fd, data, size, (off_t)(record->exchange_addr + off)) == (ssize_t)size;
}

bool hook_access_answer(const struct question_record *record, struct hook_answer answer,
			const void *piece, size_t piece_sz)
{
	int fd = open_if_awaited(record);

	if (fd < 0)
		return false;
	answer.tracer_time_ns = monotonic_ns();

	bool is_written =
		put(fd, record, offsetof(struct hook_request, piece), piece, piece_sz) &&
		put(fd, record, offsetof(struct hook_exchange, answer), &answer, sizeof(answer)) &&
		(answer.kind == ANSWER_NONE ||
		 put(fd, record, offsetof(struct hook_exchange, answered_serial),
		     &record->question.serial, sizeof(record->question.serial)));

	close(fd);
	return is_written;
}

/* A target could cut any other file short, and an access here would then end pitviper. */
static bool is_shared_anonymous(const char *path, uint64_t size)
{
	char name[sizeof(SHARED_ANONYMOUS_NAME) + 1] = "";
	int own_fd = memfd_create("", MFD_CLOEXEC);
	struct stat status, own;
	bool is_so = own_fd >= 0 && !fstat(own_fd, &own) && !stat(path, &status) &&
		     status.st_dev == own.st_dev && (uint64_t)status.st_size == size &&
		     readlink(path, name, sizeof(name) - 1) > 0 &&
		     !strcmp(name, SHARED_ANONYMOUS_NAME);

	if (own_fd >= 0)
		close(own_fd);
	return is_so;
}

static int open_block(const struct question_record *record)
{
	const struct hook_question *question = &record->question;
	char link[64], path[32];

	snprintf(link, sizeof(link), "map_files/%llx-%llx", question->addr,
		 question->addr + question->size);

	int path_fd = open(proc_path((pid_t)record->tid, link).text, O_PATH | O_CLOEXEC);

	if (path_fd < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);

	int fd = is_shared_anonymous(path, question->size) ? open(path, O_RDWR | O_CLOEXEC) : -1;

	close(path_fd);
	return fd;
}

bool hook_access_map_block(const struct question_record *record, struct mapped_block *out)
{
	size_t size = record->question.size;
	int fd = open_block(record);
	void *start = MAP_FAILED;
	struct block mark;

	if (fd < 0)
		return false;
	if (pread(fd, &mark, sizeof(mark), 0) == sizeof(mark) &&
	    mark.session_id == record->question.session_id && mark.kind < BLOCK_KIND_CNT &&
	    mark.segment < SEGMENTS_MAX && size == block_size(mark.kind, mark.segment))
		start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (start != MAP_FAILED)
		*out = (struct mapped_block){ start, mark.kind, mark.segment };
	return start != MAP_FAILED;
}
