#include "host.h"

#include "cpython/interpreter.h"
#include "util/file.h"

#include <errno.h>

struct host_process *host_find(pid_t pid)
{
	vec_for_each(process, &host.processes) {
		if (process->pid == pid && host_is_alive(process))
			return process;
	}
	return NULL;
}

struct proc_words host_words_of(const struct host_process *process, size_t *out_arguments_sz)
{
	struct proc_words words;
	FILE *out = alloc_stream(&words.bytes, &words.size);

	*out_arguments_sz = fprintf(out, "%s%c", process->is_python ? "python" : "other", '\0');
	if (process->service)
		fprintf(out, "OTEL_SERVICE_NAME=%s%c", process->service, '\0');
	fclose(out);
	return words;
}

REPLACES(file_read_start);
char *__wrap_file_read_start(const char *path, size_t max_sz, size_t *out_sz)
{
	char *file;
	const struct host_process *process =
		host_find((pid_t)strtol(path + strlen("/proc/"), &file, 10));

	errno = ENOENT;
	if (process && !strcmp(file, "/cgroup"))
		return alloc_format("0::%s\n", host_cgroup_of(process));
	if (!process || !out_sz)
		return NULL;

	size_t arguments_sz;
	struct proc_words words = host_words_of(process, &arguments_sz);
	size_t skipped_sz = strcmp(file, "/environ") ? 0 : arguments_sz;

	*out_sz = skipped_sz ? words.size - arguments_sz : arguments_sz;
	return memmove(words.bytes, words.bytes + skipped_sz, *out_sz + 1);
}

REPLACES(proc_check_mount);
bool __wrap_proc_check_mount(struct failure *failure)
{
	return true;
}

REPLACES(proc_is_gone);
bool __wrap_proc_is_gone(pid_t pid)
{
	return !host_find(pid);
}

REPLACES(proc_append_children);
void __wrap_proc_append_children(pid_t pid, struct pid_list *list)
{
}

static bool read_memory(const struct memory_reader *self, void *out, __u64 size, __u64 addr)
{
	return host_find(((const struct process_memory *)self)->pid) &&
	       memory_read(&host.interpreter->reader, out, size, addr);
}

static struct interpreter *new_interpreter(const struct host_process *process)
{
	const struct py_release_layout *layout = py_layout_find(13, 0, false);
	struct interpreter *interpreter = alloc_zeroed(1, sizeof(*interpreter));

	*interpreter = (struct interpreter){
		.pid = process->pid,
		.memory = { { read_memory }, process->pid, -1 },
		.binary = { PY_SUPPORTED, "3.13.0", .layout = layout },
		.runtime = host.interpreter->runtime,
		.heap = { &interpreter->memory.reader, layout->minor, layout->walker,
			  layout->objects, layout->tasks },
		.place = { process->program_id },
		.probes_fd = -1,
	};
	return interpreter;
}

REPLACES(interpreter_find);
enum interpreter_search __wrap_interpreter_find(pid_t pid, struct py_binary_cache *cache,
						struct interpreter **out, struct failure *failure)
{
	const struct host_process *process = host_find(pid);

	host.examination_cnt++;
	*out = process && process->is_python ? new_interpreter(process) : NULL;
	return *out ? INTERPRETER_FOUND : process ? INTERPRETER_ABSENT : INTERPRETER_GONE;
}

REPLACES(interpreter_open);
struct interpreter *__wrap_interpreter_open(pid_t pid, const struct py_binary *binary,
					    const struct py_runtime *runtime)
{
	host.opening_cnt++;
	return host_find(pid) ? new_interpreter(host_find(pid)) : NULL;
}
