#include "target/memory.h"

#include "target/proc.h"
#include "util/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool read_process(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	const struct process_memory *memory = (const struct process_memory *)self;

	return addr <= INT64_MAX && pread(memory->fd, out, size, (off_t)addr) == (ssize_t)size;
}

static bool read_by_pid(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	const struct process_memory *memory = (const struct process_memory *)self;
	struct iovec local = { out, size }, remote = { (void *)addr, size };

	return process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool read_memory(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	const struct process_memory *memory = (const struct process_memory *)self;

	return memory->read_cache
		       ? read_cache_read(memory->read_cache, memory->source, self, out, size, addr)
		       : memory->source(self, out, size, addr);
}

bool process_memory_open(struct process_memory *memory, pid_t pid, struct failure *failure)
{
	*memory = (struct process_memory){
		.reader.read = read_memory, .source = read_process, .fd = -1, .pid = pid
	};
	/* One for the memory, and one for the interpreter's file. */
	if (!descriptors_check_room(2, failure))
		return false;
	memory->fd = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
	if (memory->fd >= 0)
		return true;
	if (errno == EACCES) {
		char byte;

		memory->source = read_by_pid;
		/* The kernel checks the right to read before it looks at the address. */
		if (read_by_pid(&memory->reader, &byte, sizeof(byte), 0) || errno == EFAULT)
			return true;
	}
	return proc_explain_errno(pid, failure);
}

void process_memory_close(struct process_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	memory->fd = -1;
}

void process_memory_use_cache(struct process_memory *memory, struct read_cache *read_cache)
{
	if (read_cache)
		read_cache_begin(read_cache);
	memory->read_cache = read_cache;
}

bool process_memory_write(const struct process_memory *memory, __u64 addr, const void *data,
			  size_t size)
{
	int fd = open(proc_path(memory->pid, "mem").text, O_WRONLY | O_CLOEXEC);
	char byte;

	if (fd < 0)
		return false;

	/* If the first descriptor still reads, no exec came before the second was opened. */
	bool written = memory->fd >= 0 && memory_read(&memory->reader, &byte, sizeof(byte), addr) &&
		       pwrite(fd, data, size, (off_t)addr) == (ssize_t)size;

	close(fd);
	return written;
}

bool process_memory_can_read_others(void)
{
	struct process_memory memory = { .fd = -1 };
	struct failure ignored;
	int gate[2];
	char byte;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return false;

	pid_t child = fork();

	if (!child) {
		close(gate[0]);
		_exit(prctl(PR_SET_DUMPABLE, 0) || write(gate[1], "", 1) != 1 ||
		      read(gate[1], &byte, 1));
	}
	close(gate[1]);

	bool readable =
		read(gate[0], &byte, 1) == 1 && process_memory_open(&memory, child, &ignored);

	process_memory_close(&memory);
	close(gate[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return readable;
}
