#include "target/headroom.h"

#include "target/proc.h"
#include "util/file.h"

#include <ctype.h>
#include <dirent.h>

#define TEXT_MAX_BYTES 16384
#define KIB 1024
/* Version 1 spells "no limit" as the greatest number of pages. */
#define CGROUP_LIMIT_MAX (1ULL << 62)

static const struct headroom unlimited = { NO_LIMIT };

/* The number after a label, or `otherwise` where there is none, as after "unlimited" or "max". */
static uint64_t number_after(const char *text, const char *label, uint64_t otherwise)
{
	const char *at = text ? strstr(text, label) : NULL;

	if (!at)
		return otherwise;
	at += strlen(label);
	at += strspn(at, " \t");
	return isdigit(*at) ? strtoull(at, NULL, 10) : otherwise;
}

static uint64_t read_proc_number(pid_t pid, const char *file, const char *label, uint64_t otherwise)
{
	char *text = file_read_start(proc_path(pid, file).text, TEXT_MAX_BYTES, NULL);
	uint64_t number = number_after(text, label, otherwise);

	free(text);
	return number;
}

static struct headroom read_size_limit(pid_t pid, const char *limit_label, const char *used_label)
{
	struct headroom room = { read_proc_number(pid, "limits", limit_label, NO_LIMIT) };

	if (room.limit != NO_LIMIT)
		room.used = read_proc_number(pid, "status", used_label, 0) * KIB;
	return room;
}

struct headroom headroom_of_address_space(pid_t pid)
{
	struct headroom room = read_size_limit(pid, "Max address space", "\nVmPeak:");

	/* That peak came before the limit did. */
	return room.used > room.limit ? read_size_limit(pid, "Max address space", "\nVmSize:")
				      : room;
}

struct headroom headroom_of_data(pid_t pid)
{
	return read_size_limit(pid, "Max data size", "\nVmData:");
}

struct headroom headroom_of_descriptors(pid_t pid)
{
	struct headroom room = { read_proc_number(pid, "limits", "Max open files", NO_LIMIT) };
	DIR *list = opendir(proc_path(pid, "fd").text);

	/* The limit is on their numbers, and some may be left from a higher one. */
	for (const struct dirent *entry; list && (entry = readdir(list));)
		room.used += number_after(entry->d_name, "", NO_LIMIT) < room.limit;
	if (list)
		closedir(list);
	return room;
}

static const struct memory_files {
	const char *own_folder; /* where a container sees its own cgroup */
	const char *limits[2];
	const char *usage;
	const char *cache_labels[2];
} versions[] = {
	{ "/sys/fs/cgroup/memory",
	  { "memory.limit_in_bytes" },
	  "memory.usage_in_bytes",
	  { "\ntotal_active_file ", "\ntotal_inactive_file " } },
	{ "/sys/fs/cgroup",
	  { "memory.max", "memory.high" },
	  "memory.current",
	  { "\nactive_file ", "\ninactive_file " } },
};

struct cgroup_folder {
	const struct memory_files *files;
	pid_t root_pid; /* in whose root the path is, or 0 for pitviper's */
	const char *path;
};

static char *read_cgroup_file(const struct cgroup_folder *folder, const char *name)
{
	char *path = alloc_format("%s/%s", folder->path, name);
	char *text = folder->root_pid ? proc_read_in_root(folder->root_pid, path, TEXT_MAX_BYTES)
				      : file_read_start(path, TEXT_MAX_BYTES, NULL);

	free(path);
	return text;
}

static uint64_t read_cgroup_number(const struct cgroup_folder *folder, const char *name,
				   uint64_t otherwise)
{
	char *text = name ? read_cgroup_file(folder, name) : NULL;
	uint64_t number = number_after(text, "", otherwise);

	free(text);
	return number;
}

static struct headroom read_cgroup(const struct cgroup_folder *folder, uint64_t wanted_sz)
{
	const struct memory_files *files = folder->files;
	struct headroom room = { min_u64(read_cgroup_number(folder, files->limits[0], NO_LIMIT),
					 read_cgroup_number(folder, files->limits[1], NO_LIMIT)) };

	if (room.limit > CGROUP_LIMIT_MAX)
		return unlimited;
	room.used = read_cgroup_number(folder, files->usage, 0);
	/* The statistics can take milliseconds to read, while a target waits. */
	if (headroom_has(room, wanted_sz))
		return room;

	char *statistics = read_cgroup_file(folder, "memory.stat");

	for (size_t i = 0; i < ARRAY_LEN(files->cache_labels); i++)
		room.used =
			excess_u64(room.used, number_after(statistics, files->cache_labels[i], 0));
	free(statistics);
	return room;
}

/* From its own upwards, for as long as the visitor returns true. */
static void visit_cgroups(const struct cgroup_mount *mount, pid_t pid,
			  bool (*visit)(const struct cgroup_folder *folder, void *context),
			  void *context)
{
	struct cgroups cgroups = cgroups_read(pid);
	char *path = mount ? cgroup_mount_folder_of(mount, &cgroups) : NULL;
	bool goes_on = true;

	/* A sidecar sees only its own cgroup, but the target's is mounted in the target's root. */
	for (size_t i = 0; !path && i < ARRAY_LEN(versions) && goes_on; i++)
		goes_on =
			visit(&(struct cgroup_folder){ &versions[i], pid, versions[i].own_folder },
			      context);
	while (path && goes_on && strlen(path) >= strlen(mount->point)) {
		goes_on = visit(&(struct cgroup_folder){ &versions[!*mount->options], 0, path },
				context);
		*strrchr(path, '/') = '\0';
	}
	free(path);
	cgroups_free(&cgroups);
}

struct room_search {
	uint64_t wanted_sz;
	struct headroom room;
};

static bool has_room(const struct cgroup_folder *folder, void *context)
{
	struct room_search *search = context;

	search->room = read_cgroup(folder, search->wanted_sz);
	return headroom_has(search->room, search->wanted_sz);
}

struct headroom headroom_of_cgroup_memory(const struct cgroup_mount *mount, pid_t pid,
					  uint64_t wanted_sz)
{
	struct room_search search = { wanted_sz, unlimited };

	visit_cgroups(mount, pid, has_room, &search);
	return search.room;
}

static bool take_lower_limit(const struct cgroup_folder *folder, void *context)
{
	uint64_t *lowest = context;

	*lowest = min_u64(*lowest, read_cgroup_number(folder, folder->files->limits[0], NO_LIMIT));
	return true;
}

uint64_t headroom_hard_memory_limit(const struct cgroup_mount *mount, pid_t pid)
{
	uint64_t lowest = NO_LIMIT;

	visit_cgroups(mount, pid, take_lower_limit, &lowest);
	return lowest > CGROUP_LIMIT_MAX ? NO_LIMIT : lowest;
}
