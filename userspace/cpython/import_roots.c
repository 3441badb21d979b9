#include "cpython/import_roots.h"

#include "cpython/objects.h"
#include "profile/short_file.h"
#include "target/proc.h"
#include "util/text.h"

#include <limits.h>
#include <unistd.h>

#define SYS_PATH_MAX_ENTRIES 256
#define ROOTS_MAX 1024

void import_roots_init(struct import_roots *roots)
{
	string_pool_init(&roots->folders);
}

void import_roots_free(struct import_roots *roots)
{
	string_pool_free(&roots->folders);
}

static void add_root(struct import_roots *roots, pid_t pid, char *folder)
{
	char current[PATH_MAX] = "";

	if (!*folder || !strcmp(folder, ".")) {
		if (readlink(proc_path(pid, "cwd").text, current, sizeof(current) - 1) <= 0)
			return;
		folder = current;
	}
	for (size_t size = strlen(folder); size && folder[size - 1] == '/';)
		folder[--size] = '\0';
	if (roots->folders.entries.count < ROOTS_MAX)
		string_pool_intern(&roots->folders, folder);
}

void import_roots_learn(struct import_roots *roots, const struct interpreter *interpreter)
{
	uint64_t sys_addr = py_read_word(interpreter, interpreter_main_addr(interpreter),
					 interpreter->binary.layout->walker.interp_sys_dict);
	uint64_t list_addr = py_dict_get(interpreter, sys_addr, "path");
	uint64_t entry_addr;

	for (uint64_t i = 0; i < SYS_PATH_MAX_ENTRIES &&
			     (entry_addr = py_list_item(&interpreter->heap, list_addr, i));
	     i++) {
		char *folder = py_read_str(interpreter, entry_addr);

		if (folder)
			add_root(roots, interpreter->memory.pid, folder);
		free(folder);
	}
}

void import_roots_note_script(struct import_roots *roots, const char *path)
{
	if (*path != '/' || roots->folders.entries.count >= ROOTS_MAX)
		return;

	char *folder = alloc_format("%.*s", (int)(text_base_name(path) - path - 1), path);

	string_pool_intern(&roots->folders, folder);
	free(folder);
}

/* Returns the shortest of `rest`, which may be NULL, and of what follows each folder. */
static const char *cut_folder(const struct string_pool *folders, const char *path, const char *rest)
{
	for (uint32_t i = 1; i < folders->entries.count; i++) {
		const char *folder = string_pool_at(folders, i);
		size_t size = strlen(folder);

		if (text_starts_with(path, folder) && path[size] == '/' &&
		    (!rest || path + size + 1 > rest))
			rest = path + size + 1;
	}
	return rest;
}

const char *import_roots_shorten(const struct import_roots *roots,
				 const struct import_roots *scripts, const char *path)
{
	const char *rest = short_file_after_usual_root(path);

	if (roots)
		rest = cut_folder(&roots->folders, path, rest);
	return rest ?: cut_folder(&scripts->folders, path, NULL) ?: short_file_guess(path);
}
