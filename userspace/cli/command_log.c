#include "cli/command_log.h"

#include "cli/messages.h"
#include "cli/output.h"
#include "portable.h"
#include "util/alloc.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_MAX_BYTES 65536
#define CLOSING_LINES_MAX 20
#define KEPT_BYTES (64UL << 20)
/* A multiple of any file system's block. */
#define TRIM_STEP_BYTES (1UL << 20)

bool command_log_open(struct command_log *log, struct failure *failure)
{
	log->fd = output_create_scratch(".log", &log->path);
	if (log->fd >= 0) {
		/* The command inherits the lock, which thereby tells when the last writer has gone.
		 */
		flock(log->fd, LOCK_EX);
		return true;
	}
	failure_set(failure,
		    "can't create %s for the command's output: %s. Set TMPDIR to a folder that you "
		    "can write to.",
		    log->path, strerror(errno));
	free(log->path);
	log->path = NULL;
	return false;
}

static size_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : status.st_size;
}

char *command_log_read_end(const struct command_log *log)
{
	char *bytes = alloc_zeroed(READ_MAX_BYTES, 1);
	ssize_t size = pread(log->fd, bytes, READ_MAX_BYTES,
			     (off_t)excess_u64(size_of(log->fd), READ_MAX_BYTES));
	char *text = text_from_bytes(bytes, size > 0 ? size : 0);

	free(bytes);
	return text;
}

/* A terminal forgets old output too. A full disk would make the command's own writes fail. */
void command_log_trim(int fd)
{
	off_t old_sz = (off_t)(excess_u64(size_of(fd), KEPT_BYTES) & -TRIM_STEP_BYTES);

	if (old_sz && fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, 0, old_sz))
		fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, old_sz);
}

static void show_last_lines(const struct command_log *log)
{
	char *text = command_log_read_end(log), *start = text + strlen(text);

	if (start > text && start[-1] == '\n')
		*--start = '\0';
	for (int line_cnt = 0; start > text; start--) {
		if (start[-1] == '\n' && ++line_cnt == CLOSING_LINES_MAX)
			break;
	}
	while (start) {
		text_print(stderr, strsep(&start, "\n"));
		fputc('\n', stderr);
	}
	free(text);
}

void command_log_close(struct command_log *log)
{
	if (!log->path)
		return;

	int own_fd = open(log->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	bool is_empty = !size_of(log->fd);

	if (!is_empty) {
		say("the command's output is in %s. It ends with:", log->path);
		show_last_lines(log);
	}
	close(log->fd);
	if (own_fd >= 0 && !flock(own_fd, LOCK_EX | LOCK_NB) && !size_of(own_fd))
		unlink(log->path);
	else if (is_empty)
		say("processes that the command started may still write to %s.", log->path);
	if (own_fd >= 0)
		close(own_fd);
	free(log->path);
}
