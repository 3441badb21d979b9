#include "stacks/code_map.h"

#include "target/modules.h"
#include "util/descriptors.h"
#include "util/duration.h"
#include "util/text.h"

#include <string.h>

#define STILL_MAPPED UINT64_MAX
/* Unloaded ranges are kept for this many loads, for the samples that are still on their way. */
#define UNLOADED_LIFE_CNT 64
#define DELETED_SUFFIX " (deleted)"

struct root_opener {
	struct file_opener opener;
	pid_t pid;
};

static int open_in_root(const struct file_opener *self, const char *path)
{
	return module_open_path(((const struct root_opener *)self)->pid, path);
}

static struct native_file *open_file(struct native_files *files, pid_t pid,
				     const struct module *module)
{
	struct root_opener root = { { open_in_root }, pid };
	size_t size = strlen(module->path);

	if (*module->path != '/')
		return native_files_add_vdso(files);

	char *path =
		text_from_bytes(module->path, size - text_ends_with(module->path, DELETED_SUFFIX) *
							      strlen(DELETED_SUFFIX));
	/* One for the file, and one for its debug file. */
	int fd = descriptors_check_room(2, &files->left_unopened) ? module_open(pid, module) : -1;
	struct native_file *file = native_files_add(files, fd, path, module->inode, &root.opener);

	free(path);
	return file;
}

static bool is_same(const struct code_range *range, const struct code_mapping *mapping)
{
	return range->last_load_cnt == STILL_MAPPED &&
	       range->start_addr == mapping->module.start_addr &&
	       range->end_addr == mapping->module.first_end_addr &&
	       range->file_off == mapping->file_off && range->inode == mapping->module.inode;
}

/* Marks the mappings that it has already, and returns how many others there are. */
static size_t end_unloaded(struct code_map *map, const code_mapping_list *mappings, bool *are_known)
{
	size_t kept_cnt = 0, new_cnt = mappings->count;

	vec_for_each(range, &map->ranges) {
		size_t i = 0;

		while (i < mappings->count && !is_same(range, &mappings->items[i]))
			i++;
		if (i < mappings->count) {
			are_known[i] = true;
			new_cnt--;
		} else {
			range->last_load_cnt = min_u64(range->last_load_cnt, map->load_cnt);
		}
		if (excess_u64(map->load_cnt, range->last_load_cnt) > UNLOADED_LIFE_CNT)
			range->file->user_cnt--;
		else
			map->ranges.items[kept_cnt++] = *range;
	}
	map->ranges.count = kept_cnt;
	return new_cnt;
}

static void take_mappings(struct code_map *map, struct native_files *files, pid_t pid,
			  const code_mapping_list *mappings, uint64_t load_cnt)
{
	bool *are_known = alloc_zeroed(mappings->count, sizeof(*are_known));
	uint64_t new_cnt = end_unloaded(map, mappings, are_known);
	uint64_t added_load_cnt = load_cnt - map->load_cnt;
	/* With more loads than new files, one came and went unseen, perhaps at these addresses. */
	uint64_t first_load_cnt =
		new_cnt < added_load_cnt ? load_cnt : map->load_cnt + (new_cnt == added_load_cnt);

	for (size_t i = 0; i < mappings->count; i++) {
		const struct module *module = &mappings->items[i].module;

		if (!are_known[i])
			vec_push(&map->ranges,
				 (struct code_range){ module->start_addr, module->first_end_addr,
						      mappings->items[i].file_off, module->inode,
						      open_file(files, pid, module), first_load_cnt,
						      STILL_MAPPED });
	}
	if (added_load_cnt)
		map->load_seen_ns = map->read_ns;
	map->load_cnt = load_cnt;
	free(are_known);
}

void code_map_update(struct code_map *map, struct native_files *files, pid_t pid,
		     const struct process_slot *slot)
{
	uint64_t image_id = read_once(slot->image_id), load_cnt = read_once(slot->code.load_cnt);
	code_mapping_list mappings = modules_read_code(pid);

	map->read_ns = monotonic_ns();
	if (mappings.count && read_once(slot->live_thread_cnt) &&
	    image_id == read_once(slot->image_id) && load_cnt == read_once(slot->code.load_cnt)) {
		if (map->image_id != image_id)
			code_map_clear(map);
		map->image_id = image_id;
		take_mappings(map, files, pid, &mappings, load_cnt);
	}
	modules_free_code(&mappings);
}

void code_map_copy(struct code_map *to, const struct code_map *from, uint64_t image_id)
{
	*to = (struct code_map){ from->image_id ? image_id : 0, from->load_cnt };
	vec_for_each(range, &from->ranges) {
		vec_push(&to->ranges, *range);
		range->file->user_cnt++;
	}
}

void code_map_clear(struct code_map *map)
{
	vec_for_each(range, &map->ranges)
		range->file->user_cnt--;
	free(map->ranges.items);
	memset(&map->ranges, 0, sizeof(map->ranges));
	map->image_id = map->load_cnt = 0;
}

const struct code_range *code_map_find(const struct code_map *map, uint64_t addr, uint64_t load_cnt)
{
	const struct code_range *found = NULL;

	vec_for_each(range, &map->ranges) {
		if (addr - range->start_addr >= range->end_addr - range->start_addr ||
		    load_cnt < range->first_load_cnt || load_cnt > range->last_load_cnt)
			continue;
		if (found)
			return NULL;
		found = range;
	}
	return found;
}
