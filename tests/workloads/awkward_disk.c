/* Preloaded, it stands for a file system with no O_TMPFILE, which hangs while $STALL exists. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int fd, const char *file, int oflag, ...)
{
	mode_t mode = 0;
	va_list args;

	if ((oflag & O_TMPFILE) == O_TMPFILE) {
		errno = EOPNOTSUPP;
		return -1;
	}
	va_start(args, oflag);
	if (oflag & O_CREAT)
		mode = va_arg(args, mode_t);
	va_end(args);
	return (int)syscall(SYS_openat, fd, file, oflag, mode);
}

int fsync(int fd)
{
	const char *stall_path = getenv("STALL");

	while (stall_path && !access(stall_path, F_OK))
		usleep(10000);
	return (int)syscall(SYS_fsync, fd);
}
