#include "util/file.h"

#include "util/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

ssize_t file_read_fully(int fd, void *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)buffer + done, size - done));

		if (got < 0)
			return -1;
		if (!got)
			break;
		done += got;
	}
	return (ssize_t)done;
}

bool file_write_fully(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (put < 0)
			return false;
		done += put;
	}
	return true;
}

static char *read_start(const char *path, int flags, size_t max_sz, size_t *out_sz)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | flags);

	if (fd < 0)
		return NULL;

	char *text = alloc_resize(NULL, max_sz + 1, 1);
	ssize_t size = file_read_fully(fd, text, max_sz);
	int error = errno;

	close(fd);
	if (size < 0) {
		free(text);
		errno = error;
		return NULL;
	}
	text[size] = '\0';
	if (out_sz)
		*out_sz = size;
	return alloc_resize(text, size + 1, 1);
}

char *file_read_start(const char *path, size_t max_sz, size_t *out_sz)
{
	return read_start(path, 0, max_sz, out_sz);
}

char *file_read_start_unless_leased(const char *path, size_t max_sz)
{
	return read_start(path, O_NONBLOCK, max_sz, NULL);
}
