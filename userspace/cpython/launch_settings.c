#include "cpython/launch_settings.h"

#include "cpython/objects.h"
#include "util/text.h"

#include <string.h>

#define VARIABLES_MAX 4096
#define WORD_MAX_BYTES 8192
/* Enough for the interpreter's options, and the script or module after them. */
#define ARGUMENTS_MAX 16
#define MAIN_OF_PACKAGE "/__main__.py"

static bool is_overwritten(struct proc_words environment)
{
	for (char *at = environment.bytes; at && at < environment.bytes + environment.size;
	     at += strlen(at) + 1) {
		if (!strchr(at, '='))
			return true;
	}
	return false;
}

static void write_bytes_object(FILE *out, const struct interpreter *interpreter, uint64_t addr)
{
	const struct py_heap *heap = &interpreter->heap;
	char bytes[WORD_MAX_BYTES];
	size_t size = min_u64(py_bytes_size(interpreter, addr), sizeof(bytes));

	if (size && memory_read(heap->memory, bytes, size, addr + heap->frames.bytes_data))
		fwrite(bytes, 1, strnlen(bytes, size), out);
}

struct proc_words py_read_environment(pid_t pid, const struct interpreter *interpreter)
{
	struct proc_words environment = proc_read_environment(pid);
	struct py_items variables = { 0 };

	/* Python's copy comes second, since what it holds depends on when it is read. */
	if (!interpreter || !is_overwritten(environment))
		return environment;
	free(environment.bytes);

	FILE *out = alloc_stream(&environment.bytes, &environment.size);

	py_dict_items(interpreter, py_module_get(interpreter, "posix", "environ"), &variables);
	for (size_t i = 0; i < min_u64(variables.items.count, VARIABLES_MAX); i++) {
		write_bytes_object(out, interpreter, variables.items.items[i].key_addr);
		fputc('=', out);
		write_bytes_object(out, interpreter, variables.items.items[i].value_addr);
		fputc('\0', out);
	}
	fclose(out);
	free(variables.items.items);
	return environment;
}

static char *read_argument(const struct interpreter *interpreter, uint64_t list_addr, size_t index)
{
	return py_read_str(interpreter, py_list_item(&interpreter->heap, list_addr, index));
}

/* Before 3.10 there is only sys.argv, which starts with the script or the module's file. */
static char *read_command_of_script(const struct interpreter *interpreter)
{
	char *script = read_argument(interpreter, py_module_get(interpreter, "sys", "argv"), 0);

	if (script && text_ends_with(script, MAIN_OF_PACKAGE))
		script[strlen(script) - strlen(MAIN_OF_PACKAGE)] = '\0';

	char *command = script && *script ? alloc_format("python %s", script) : NULL;

	free(script);
	return command;
}

char *py_read_original_command(const struct interpreter *interpreter)
{
	uint64_t list_addr = py_module_get(interpreter, "sys", "orig_argv");
	char *command = read_argument(interpreter, list_addr, 0), *word;

	if (!list_addr)
		return read_command_of_script(interpreter);
	for (size_t i = 1;
	     command && i < ARGUMENTS_MAX && (word = read_argument(interpreter, list_addr, i));
	     i++) {
		char *longer = alloc_format("%s %s", command, word);

		free(command);
		free(word);
		command = longer;
	}
	return command;
}
