#include "target/memory.h"

#include "target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

static bool read_process(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	const struct process_memory *memory = (const struct process_memory *)self;

	return addr <= INT64_MAX && pread(memory->fd, out, size, (off_t)addr) == (ssize_t)size;
}

bool process_memory_open(struct process_memory *memory, pid_t pid, struct failure *failure)
{
	memory->reader.read = read_process;
	memory->fd = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
	return memory->fd >= 0 || proc_explain_errno(pid, failure);
}

void process_memory_close(struct process_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	memory->fd = -1;
}
