/*
 * record_memory FOLDER COMMAND...: starts a Python program that stops itself, and saves what each
 * target reads of its memory as FOLDER/TARGET.
 */
#include "memory_image.h"
#include "targets.h"

#include "cpython/asyncio.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_and_await_stop(char **command)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execv(command[0], command);
		perror(command[0]);
		_exit(EXIT_FAILURE);
	}
	check(pid > 0 && waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status));
	return pid;
}

static void save_image(const char *folder, const char *name, const struct image_header *header)
{
	char *path = alloc_format("%s/%s", folder, name);
	FILE *file = fopen(path, "we");

	recorded_blocks = TABLE_OF(struct image_block);
	check(fuzz_target_find(name)->run((const uint8_t *)header, sizeof(*header)) && file);
	fwrite(header, sizeof(*header), 1, file);
	fwrite(recorded_blocks.entries, sizeof(struct image_block), recorded_blocks.count, file);
	check(!fclose(file));
	table_clear(&recorded_blocks);
	free(path);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "frames", "tasks", "objects", "heap" };
	struct interpreter *interpreter;
	struct py_binary_cache cache;
	struct failure failure;

	check(argc > 2);

	pid_t pid = start_and_await_stop(argv + 2);

	py_binary_cache_init(&cache);
	if (interpreter_find(pid, &cache, &interpreter, &failure) != INTERPRETER_FOUND)
		fuzz_fail(failure.text, __FILE__, __LINE__);

	const struct py_release_layout *layout = interpreter->binary.layout;
	struct py_asyncio asyncio = { interpreter };

	check(py_asyncio_find(&asyncio));
	recorded_memory = &interpreter->memory.reader;
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		save_image(argv[1], names[i],
			   &(struct image_header){
				   layout->minor, layout->first_micro, layout->free_threaded, 0,
				   asyncio.own_pid, interpreter->runtime.runtime_addr,
				   interpreter->runtime.code_type_addr, asyncio.running_tasks_addr,
				   asyncio.tasks_addr, asyncio.eager_tasks_addr });
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	interpreter_free(interpreter);
	py_binary_cache_free(&cache);
	return EXIT_SUCCESS;
}
