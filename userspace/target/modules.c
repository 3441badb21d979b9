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

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void add_mapping(struct module_list *list, char *line, const char *main_path)
{
	char *at;
	struct module found = { .start_addr = strtoull(line, &at, 16) };

	found.first_end_addr = strtoull(at + (*at == '-'), &at, 16);
	at = skip_field(at);
	found.executable = strlen(at) > 2 && at[2] == 'x';

	uint64_t file_off = strtoull(skip_field(at), &at, 16);

	found.inode = strtoull(skip_field(skip_field(at)), &at, 10);
	at = skip_field(at);
	at[strcspn(at, "\n")] = '\0';
	if (!found.inode || *at != '/')
		return;
	if (!file_off) {
		found.path = alloc_string(at);
		found.is_main = !strcmp(at, main_path);
		vec_push(&list->modules, found);
	} else if (list->modules.count) {
		struct module *last = &list->modules.items[list->modules.count - 1];

		last->executable |= found.executable && last->inode == found.inode;
	}
}

static int main_program_first(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return a->is_main != b->is_main ? b->is_main - a->is_main
					: compare_numbers(a->start_addr, b->start_addr);
}

bool modules_read(pid_t pid, struct module_list *out, struct failure *failure)
{
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	char main_path[PATH_MAX + 16] = "";
	char *line = NULL;
	size_t line_sz = 0;

	if (!maps)
		return proc_explain_errno(pid, failure);
	if (readlink(proc_path(pid, "exe").text, main_path, sizeof(main_path) - 1) < 0)
		main_path[0] = '\0';
	while (getline(&line, &line_sz, maps) > 0)
		add_mapping(out, line, main_path);
	free(line);
	fclose(maps);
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
