#include "target/modules.h"

#include "target/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *skip_field(char *at)
{
	at += strcspn(at, " ");
	return at + strspn(at, " ");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH. The path is left in the line. */
static struct code_mapping parse_mapping(char *line, const char *main_path)
{
	char *at;
	struct code_mapping found = { { .start_addr = strtoull(line, &at, 16) } };

	found.module.first_end_addr = strtoull(at + (*at == '-'), &at, 16);
	at = skip_field(at);
	found.module.executable = strlen(at) > 2 && at[2] == 'x';
	found.is_private = strlen(at) > 3 && at[0] == 'r' && at[3] == 'p';
	found.is_writable = strlen(at) > 1 && at[1] == 'w';
	found.file_off = strtoull(skip_field(at), &at, 16);
	found.module.inode = strtoull(skip_field(skip_field(at)), &at, 10);
	at = skip_field(at);
	at[strcspn(at, "\n")] = '\0';
	found.module.path = at;
	found.module.is_main = !strcmp(at, main_path);
	return found;
}

static bool visit_mappings(pid_t pid, void (*visit)(void *context, struct code_mapping),
			   void *context)
{
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	char main_path[PATH_MAX + 16] = "";
	char *line = NULL;
	size_t line_sz = 0;

	if (!maps)
		return false;
	if (readlink(proc_path(pid, "exe").text, main_path, sizeof(main_path) - 1) < 0)
		main_path[0] = '\0';
	while (getline(&line, &line_sz, maps) > 0)
		visit(context, parse_mapping(line, main_path));
	free(line);
	fclose(maps);
	return true;
}

static void add_mapping(void *context, struct code_mapping mapping)
{
	struct module_list *list = context;
	struct module found = mapping.module;

	if (!found.inode || *found.path != '/')
		return;
	if (!mapping.file_off) {
		found.path = alloc_string(found.path);
		vec_push(&list->modules, found);
	} else if (list->modules.count) {
		struct module *last = &list->modules.items[list->modules.count - 1];

		last->executable |= found.executable && last->inode == found.inode;
	}
}

static void add_code(void *context, struct code_mapping mapping)
{
	if (!mapping.module.executable ||
	    (*mapping.module.path != '/' && strcmp(mapping.module.path, "[vdso]") != 0))
		return;
	mapping.module.path = alloc_string(mapping.module.path);
	vec_push((code_mapping_list *)context, mapping);
}

code_mapping_list modules_read_code(pid_t pid)
{
	code_mapping_list list = { 0 };

	visit_mappings(pid, add_code, &list);
	return list;
}

static void add_private(void *context, struct code_mapping mapping)
{
	if (!mapping.is_private)
		return;
	mapping.module.path = alloc_string(mapping.module.path);
	vec_push((code_mapping_list *)context, mapping);
}

code_mapping_list modules_read_private(pid_t pid)
{
	code_mapping_list list = { 0 };

	visit_mappings(pid, add_private, &list);
	return list;
}

void modules_free_code(code_mapping_list *list)
{
	vec_for_each(mapping, list)
		free(mapping->module.path);
	free(list->items);
}

static int main_program_first(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return a->is_main != b->is_main ? b->is_main - a->is_main
					: compare_numbers(a->start_addr, b->start_addr);
}

bool modules_read(pid_t pid, struct module_list *out, struct failure *failure)
{
	if (!visit_mappings(pid, add_mapping, out))
		return proc_explain_errno(pid, failure);
	vec_sort(&out->modules, main_program_first);
	return true;
}

void modules_free(struct module_list *list)
{
	vec_for_each(module, &list->modules)
		free(module->path);
	free(list->modules.items);
}

/*
 * Takes an O_PATH descriptor, so that a device or a pipe in the file's place is never opened.
 * O_NONBLOCK keeps a lease on the file from holding us up.
 */
static int open_if_mapped(int path_fd, const struct module *module, bool found_by_name)
{
	struct stat status;
	char path[32];
	int fd = -1;

	if (path_fd < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) &&
	    (!found_by_name || status.st_ino == module->inode))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

int module_open(pid_t pid, const struct module *module)
{
	char link[64] = "exe";

	/* map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	if (!module->is_main)
		snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, module->start_addr,
			 module->first_end_addr);

	int fd = open_if_mapped(open(proc_path(pid, link).text, O_PATH | O_CLOEXEC), module, false);

	return fd >= 0 ? fd : open_if_mapped(proc_find_in_root(pid, module->path), module, true);
}

int module_open_path(pid_t pid, const char *path)
{
	return open_if_mapped(proc_find_in_root(pid, path), NULL, false);
}

int module_open_program(const char *path)
{
	return open_if_mapped(open(path, O_PATH | O_CLOEXEC), NULL, false);
}
