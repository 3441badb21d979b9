#include "symbols/native_file.h"

#include "arch.h"
#include "portable.h"
#include "util/file.h"
#include "util/text.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLACE_BYTES 1024
#define PLACES_MAX 16384

struct known_place {
	uint64_t key;
	struct code_place place;
};

static void read_segments(struct native_file *file, Elf *elf)
{
	GElf_Phdr segment;
	size_t count;

	for (size_t i = 0; elf && !elf_getphdrnum(elf, &count) && i < count; i++) {
		if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_LOAD &&
		    segment.p_flags & PF_X)
			vec_push(&file->segments,
				 (struct code_segment){ segment.p_offset, segment.p_vaddr,
							segment.p_filesz });
	}
}

/* A file that is rewritten in place is another. */
static uint64_t identify(int fd, const char *path, uint64_t inode)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return hash_text(inode, path);
	return hash_step(hash_step(hash_pair(status.st_dev, status.st_ino), status.st_size),
			 status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec);
}

static struct native_file *use_known(struct native_files *files, uint64_t id)
{
	vec_for_each(file, &files->all) {
		if ((*file)->id == id) {
			(*file)->user_cnt++;
			return *file;
		}
	}
	return NULL;
}

struct native_file *native_files_add(struct native_files *files, int fd, const char *path,
				     uint64_t inode, const struct file_opener *target)
{
	uint64_t id = identify(fd, path, inode);
	struct native_file *file = use_known(files, id);

	if (file) {
		if (fd >= 0)
			close(fd);
		return file;
	}

	Elf *elf = elf_sections_open(fd);

	file = vec_push(&files->all, alloc_zeroed(1, sizeof(*file)));
	*file = (struct native_file){ id, alloc_string(path), elf_sections_build_id(elf),
				      .user_cnt = 1, .fd = fd };
	read_segments(file, elf);
	file->debug_fd = debug_file_open(elf, path, &file->build_id, target);
	elf_end(elf);
	return file;
}

static int open_nothing(const struct file_opener *self, const char *path)
{
	return -1;
}

struct native_file *native_files_add_vdso(struct native_files *files)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct native_file *file = use_known(files, 0);

	if (file)
		return file;

	int fd = own ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0)
		file_write_fully(fd, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
	file = native_files_add(files, fd, "[vdso]", 0, &(struct file_opener){ open_nothing });
	file->id = 0;
	return file;
}

static void forget_places(struct native_files *files, struct native_file *file)
{
	table_for_each(struct known_place, known, &file->places)
		free(known->place.rules);
	files->bytes -= (uint64_t)file->places.count * PLACE_BYTES;
	table_clear(&file->places);
}

static void unload(struct native_files *files, struct native_file *file)
{
	if (!file->tables)
		return;
	forget_places(files, file);
	files->bytes -= file->tables->bytes;
	file_tables_free(file->tables);
	file->tables = NULL;
}

static void close_file(struct native_files *files, struct native_file *file)
{
	unload(files, file);
	if (file->fd >= 0)
		close(file->fd);
	if (file->debug_fd >= 0)
		close(file->debug_fd);
	free(file->segments.items);
	free(file->path);
	free(file);
}

void native_files_trim(struct native_files *files)
{
	size_t kept_cnt = 0;

	vec_for_each(file, &files->all) {
		if ((*file)->user_cnt)
			files->all.items[kept_cnt++] = *file;
		else
			close_file(files, *file);
	}
	files->all.count = kept_cnt;
}

void native_files_free(struct native_files *files)
{
	vec_for_each(file, &files->all)
		close_file(files, *file);
	free(files->all.items);
}

uint64_t native_file_addr(const struct native_file *file, uint64_t file_off)
{
	/* A mapping starts at a whole page, which may be before its segment does. */
	vec_for_each(segment, &file->segments) {
		if (file_off + getpagesize() > segment->file_off &&
		    file_off < segment->file_off + segment->size)
			return file_off - segment->file_off + segment->addr;
	}
	return file_off;
}

/* Makes room by dropping the tables that were used longest ago. */
static void charge(struct native_files *files, const struct native_file *user, uint64_t bytes)
{
	files->bytes += bytes;
	while (files->bytes > SYMBOL_CACHE_MAX_BYTES) {
		struct native_file *oldest = NULL;

		vec_for_each(file, &files->all) {
			if ((*file)->tables && *file != user &&
			    (!oldest || (*file)->last_use < oldest->last_use))
				oldest = *file;
		}
		if (!oldest)
			return;
		unload(files, oldest);
	}
}

static struct file_tables *load(struct native_files *files, struct native_file *file)
{
	file->last_use = ++files->use_cnt;
	if (!file->tables) {
		file->tables = file_tables_read(file->fd, file->debug_fd);
		file->places = TABLE_OF(struct known_place);
		charge(files, file, file->tables->bytes);
	}
	return file->tables;
}

struct code_place *native_file_find(struct native_files *files, struct native_file *file,
				    uint64_t addr)
{
	struct file_tables *tables = load(files, file);
	struct known_place *known = table_find(&file->places, &addr);

	if (known)
		return &known->place;
	if (file->places.count == PLACES_MAX)
		forget_places(files, file);
	known = table_upsert(&file->places, &addr);
	known->place = file_tables_find(tables, addr);
	charge(files, file, PLACE_BYTES);
	return &known->place;
}

static void *read_dwarf(void *argument)
{
	struct native_file *file = argument;

	file_tables_read_dwarf(file->tables, file->debug_fd);
	return NULL;
}

size_t native_file_find_lines(struct native_files *files, struct native_file *file, uint64_t addr,
			      struct source_frame out[INLINING_MAX_DEPTH])
{
	struct file_tables *tables = load(files, file);

	if (!tables->has_tried_dwarf && !file->is_interpreter) {
		uint64_t bytes_before = tables->bytes;

		run_aside(read_dwarf, file, files->while_reading_dwarf);
		charge(files, file, tables->bytes - bytes_before);
	}
	return source_lines_find(tables->dwarf, addr, out);
}

struct symbol native_file_find_symbol(struct native_files *files, struct native_file *file,
				      const char *name)
{
	const struct symbol *symbol = symbol_table_find_name(&load(files, file)->symbols, name);

	return symbol ? *symbol : (struct symbol){ 0 };
}
