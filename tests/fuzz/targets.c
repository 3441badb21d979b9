#include "targets.h"

#include "util/alloc.h"
#include "util/text.h"

#include <sys/mman.h>
#include <unistd.h>

/* fuzz.mk reads the names from here. */
static const struct fuzz_target targets[] = {
	{ "capture", fuzz_capture, mutate_capture },
	{ "capture_file", fuzz_capture_file },
	{ "collapsed", fuzz_collapsed },
	{ "rules", fuzz_rules },
	{ "option_values", fuzz_option_values },
	{ "process_text", fuzz_process_text },
	{ "agent_input", fuzz_agent_input },
	{ "code_record", fuzz_code_record },
	{ "frames", fuzz_frames, mutate_memory },
	{ "tasks", fuzz_tasks, mutate_memory },
	{ "objects", fuzz_objects, mutate_memory },
	{ "heap", fuzz_heap, mutate_memory },
	{ "elf_image", fuzz_elf_image },
	{ "native_file", fuzz_native_file },
};

const struct fuzz_target *fuzz_target_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(targets); i++) {
		if (!strcmp(targets[i].name, name))
			return &targets[i];
	}
	fprintf(stderr, "there is no fuzz target '%s'. Name one of:", name);
	for (size_t i = 0; i < ARRAY_LEN(targets); i++)
		fprintf(stderr, " %s", targets[i].name);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

void fuzz_fail(const char *condition, const char *file, int line)
{
	/* While a command runs, stderr is another stream. */
	dprintf(STDERR_FILENO, "%s:%d: this doesn't hold: %s\n", file, line, condition);
	abort();
}

void check_utf8(const char *text)
{
	if (!text)
		return;

	char *repaired = text_from_bytes(text, strlen(text));

	check(!strcmp(repaired, text));
	free(repaired);
}

const struct fuzz_file *fuzz_file_of(const void *data, size_t size)
{
	static struct fuzz_file file;

	if (!*file.path) {
		file.fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	}
	check(pwrite(file.fd, data, size, 0) == (ssize_t)size && !ftruncate(file.fd, (off_t)size));
	return &file;
}

char *fuzz_text_of(const uint8_t *data, size_t size)
{
	return strndup((const char *)data, size);
}
