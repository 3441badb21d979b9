#include "target/cgroups.h"

#include "target/proc.h"
#include "util/file.h"
#include "util/text.h"

#include <sys/stat.h>

#define CGROUPS_MAX_BYTES (64UL * 1024)
#define HEX_DIGITS "0123456789abcdef"
#define POD_UID_CHARS 36
#define STATIC_POD_UID_DIGITS 32

struct cgroups cgroups_parse(char *text)
{
	struct cgroups cgroups = { text };

	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");

		if (line && *line == '/')
			vec_push(&cgroups.list, (struct cgroup){ controllers, line });
	}
	return cgroups;
}

char *cgroups_read_text(pid_t pid)
{
	return file_read_start(proc_path(pid, "cgroup").text, CGROUPS_MAX_BYTES, NULL);
}

struct cgroups cgroups_read(pid_t pid)
{
	return cgroups_parse(cgroups_read_text(pid));
}

void cgroups_free(struct cgroups *cgroups)
{
	free(cgroups->text);
	free(cgroups->list.items);
}

/* Whether the first of the words, which commas divide, is in the list. */
static bool lists_first_of(const char *list, const char *words)
{
	size_t size = strcspn(words, ",");

	for (const char *at = list; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (strcspn(at, ",") == size && !strncmp(at, words, size))
			return true;
	}
	return false;
}

const char *cgroups_main_path(const struct cgroups *cgroups)
{
	static const char *const preferred[] = { "", "name=systemd", "cpu", "memory", NULL };

	for (size_t i = 0; i < ARRAY_LEN(preferred); i++) {
		vec_for_each(cgroup, &cgroups->list) {
			if (cgroup->path[1] &&
			    (!preferred[i] || lists_first_of(cgroup->controllers, preferred[i])))
				return cgroup->path;
		}
	}
	return cgroups->list.count ? "/" : NULL;
}

/* The innermost id: Docker's, containerd's, CRI-O's and podman's differ only around it. */
static const char *find_container_id(const char *path)
{
	static const char monitor[] = "conmon-";
	const size_t monitor_sz = strlen(monitor);
	const char *found = NULL;

	for (const char *at = path; *at;) {
		size_t size = strspn(at, HEX_DIGITS);
		bool is_monitor = (size_t)(at - path) >= monitor_sz &&
				  text_starts_with(at - monitor_sz, monitor);

		if (size == CONTAINER_ID_DIGITS && !is_monitor)
			found = at;
		at += size ?: 1;
	}
	return found;
}

char *cgroups_container_id(const struct cgroups *cgroups)
{
	vec_for_each(cgroup, &cgroups->list) {
		const char *id = find_container_id(cgroup->path);

		if (id)
			return alloc_format("%.*s", CONTAINER_ID_DIGITS, id);
	}
	return NULL;
}

bool cgroups_are_in_container(const struct cgroups *cgroups, const char *id_start)
{
	bool is_in = false;

	vec_for_each(cgroup, &cgroups->list) {
		char *path = alloc_string(cgroup->path);

		/* From the innermost outwards, as with Docker in Docker. */
		for (const char *id; !is_in && (id = find_container_id(path));) {
			is_in = text_starts_with(id, id_start);
			path[id - path] = '\0';
		}
		free(path);
	}
	return is_in;
}

/* Under systemd's driver its dashes are underscores. */
char *cgroups_pod_uid(const struct cgroups *cgroups)
{
	vec_for_each(cgroup, &cgroups->list) {
		for (const char *at = cgroup->path; (at = strstr(at, "pod"));) {
			bool starts_word = at[-1] == '/' || at[-1] == '-';
			size_t size = strspn(at += strlen("pod"), HEX_DIGITS "-_");

			if (!starts_word ||
			    (size != POD_UID_CHARS && size != STATIC_POD_UID_DIGITS))
				continue;

			char *uid = alloc_format("%.*s", (int)size, at);

			for (char *mark = uid; (mark = strchr(mark, '_'));)
				*mark = '-';
			return uid;
		}
	}
	return NULL;
}

char *cgroups_systemd_service(const struct cgroups *cgroups)
{
	const char *path = cgroups_main_path(cgroups);
	const char *name = path ? text_base_name(path) : "";

	/* An instance of a template, such as web@8001, belongs to the service web. */
	if (!text_ends_with(name, ".service") || text_starts_with(name, "user@"))
		return NULL;
	return alloc_format(
		"%.*s", (int)min_u64(strcspn(name, "@"), strlen(name) - strlen(".service")), name);
}

static bool read_cgroup_mount(FILE *mounts, struct cgroup_mount *out)
{
	char *line = NULL, type[16];
	size_t line_sz = 0;
	bool found = false;

	while (!found && getline(&line, &line_sz, mounts) > 0) {
		const char *rest = strstr(line, " - cgroup");

		found = rest &&
			sscanf(line, "%*s %*s %*s %4095s %4095s", out->root, out->point) == 2 &&
			sscanf(rest, " - %15s %*s %255s", type, out->options) == 2;
	}
	if (found && !strcmp(type, "cgroup2"))
		out->options[0] = '\0';
	free(line);
	return found;
}

/* Returns the rest of the path, or NULL if it is not that folder or under it. */
static const char *path_under(const char *path, const char *folder)
{
	size_t size = strcmp(folder, "/") ? strlen(folder) : 0;

	return !strncmp(path, folder, size) && (!path[size] || path[size] == '/') ? path + size
										  : NULL;
}

bool cgroup_mount_find(const char *controller, struct cgroup_mount *out)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	struct cgroup_mount mount;
	bool found = false;

	/* Version 2 has a controller only if no hierarchy of version 1 does. */
	while (mounts && read_cgroup_mount(mounts, &mount)) {
		if (*mount.options ? lists_first_of(mount.options, controller) : !found) {
			*out = mount;
			found = true;
		}
	}
	if (mounts)
		fclose(mounts);
	return found;
}

char *cgroup_mount_folder_of(const struct cgroup_mount *mount, const struct cgroups *cgroups)
{
	vec_for_each(cgroup, &cgroups->list) {
		const char *rest = path_under(cgroup->path, mount->root);

		if (rest && !path_under(rest, "/..") &&
		    lists_first_of(mount->options, cgroup->controllers))
			return alloc_format("%s%s", mount->point, strcmp(rest, "/") ? rest : "");
	}
	return NULL;
}

static bool is_in_mount(const struct cgroup_mount *mount, const char *path)
{
	const char *rest = path_under(path, mount->root);
	char *folder = rest ? alloc_format("%s%s", mount->point, rest) : NULL;
	struct stat status;
	bool exists = folder && !stat(folder, &status) && S_ISDIR(status.st_mode);

	free(folder);
	return exists;
}

/* As /proc would show it: with one leading slash, and no empty or dotted part. */
static char *plain_path(const char *given_path)
{
	char *parts = alloc_string(given_path), *rest = parts;
	char *path = alloc_zeroed(strlen(given_path) + 2, 1), *end = path;

	for (const char *part; (part = strsep(&rest, "/"));) {
		if (!strcmp(part, ".."))
			*(end = strrchr(path, '/') ?: path) = '\0';
		else if (*part && strcmp(part, ".") != 0)
			end = stpcpy(stpcpy(end, "/"), part);
	}
	*path = '/';
	free(parts);
	return path;
}

bool cgroup_tree_find(const char *given_path, struct cgroup_tree *out, struct failure *failure)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char *real_path = realpath(given_path, NULL);
	char *path = plain_path(given_path);
	/* Only a folder, or "." in the wrong place would mean every cgroup. */
	bool is_folder = *given_path == '.' || !*given_path;
	struct cgroup_mount mount;
	bool exists = false;

	*out = (struct cgroup_tree){ 0 };
	while (mounts && !out->path && read_cgroup_mount(mounts, &mount)) {
		const char *rest = real_path ? path_under(real_path, mount.point) : NULL;

		exists |= !is_folder && is_in_mount(&mount, path);
		if (!rest)
			continue;
		out->path = alloc_format("%s%s", *rest && !mount.root[1] ? "" : mount.root, rest);
		out->mount_options = alloc_string(mount.options);
		if (!is_in_mount(&mount, out->path))
			cgroup_tree_free(out);
	}
	if (!out->path && exists)
		out->path = alloc_string(path);
	if (mounts)
		fclose(mounts);
	free(real_path);
	free(path);
	return out->path ||
	       fail(failure,
		    "there is no cgroup %.300s. Give a folder under /sys/fs/cgroup, or a path as "
		    "/proc/PID/cgroup shows it, such as /system.slice/app.service.",
		    given_path);
}

/* In a cgroup namespace, a path that begins with /.. is outside its root. */
bool cgroup_tree_has(const struct cgroup_tree *tree, const struct cgroups *cgroups)
{
	vec_for_each(cgroup, &cgroups->list) {
		if (path_under(cgroup->path, tree->path) &&
		    (tree->path[1] || !path_under(cgroup->path, "/..")) &&
		    (!tree->mount_options ||
		     lists_first_of(tree->mount_options, cgroup->controllers)))
			return true;
	}
	return false;
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	free(tree->path);
	free(tree->mount_options);
	*tree = (struct cgroup_tree){ 0 };
}
