/* Reads an ELF image from its file, through libelf. */
#include "symbols/elf_image.h"

#include "util/alloc.h"
#include "util/table.h"

#include <gelf.h>
#include <unistd.h>

/* Of all sections that are read from one file, which may be sparse and claim any size. */
#define LOADED_MAX_BYTES (128UL << 20)

struct elf_file {
	struct elf_image image;
	Elf *elf;
	int fd;
	size_t segment_cnt;
	struct table loaded_sections; /* their indexes. libelf keeps what it has read */
	uint64_t loaded_sz;
};

static bool may_load(struct elf_file *file, Elf_Scn *section)
{
	uint64_t index = elf_ndxscn(section);
	GElf_Shdr header;

	if (table_find(&file->loaded_sections, &index))
		return true;
	if (!gelf_getshdr(section, &header) || header.sh_size > LOADED_MAX_BYTES - file->loaded_sz)
		return false;
	table_intern(&file->loaded_sections, &index);
	file->loaded_sz += header.sh_size;
	return true;
}

static bool find_in_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const char *name,
			  uint64_t *out_addr)
{
	Elf_Data *symbols = elf_getdata(section, NULL);
	Elf_Data *names = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
	size_t name_sz = strlen(name) + 1;
	GElf_Sym symbol;

	/* Most files lack the name altogether, which is much quicker to find out. */
	if (!symbols || !names || !names->d_buf ||
	    !memmem(names->d_buf, names->d_size, name, name_sz))
		return false;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name + name_sz <= names->d_size &&
		    !memcmp((const char *)names->d_buf + symbol.st_name, name, name_sz)) {
			*out_addr = symbol.st_value;
			return true;
		}
	}
	return false;
}

static bool find_symbol(struct elf_image *image, const char *name, uint64_t *out_addr)
{
	struct elf_file *file = (struct elf_file *)image;
	Elf *elf = file->elf;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB) &&
		    may_load(file, section) && may_load(file, elf_getscn(elf, header.sh_link)) &&
		    find_in_table(elf, section, &header, name, out_addr))
			return true;
	}
	return false;
}

static bool find_file_offset(struct elf_image *image, uint64_t addr, size_t size, uint64_t *out_off)
{
	const struct elf_file *file = (struct elf_file *)image;
	GElf_Phdr segment;

	for (size_t i = 0; i < file->segment_cnt; i++) {
		if (gelf_getphdr(file->elf, (int)i, &segment) && segment.p_type == PT_LOAD &&
		    addr >= segment.p_vaddr && addr - segment.p_vaddr + size <= segment.p_filesz) {
			*out_off = segment.p_offset + addr - segment.p_vaddr;
			return true;
		}
	}
	return false;
}

static bool read_data(struct elf_image *image, void *out, size_t size, uint64_t addr)
{
	uint64_t file_off;

	return find_file_offset(image, addr, size, &file_off) &&
	       pread(((struct elf_file *)image)->fd, out, size, (off_t)file_off) == (ssize_t)size;
}

static Elf_Scn *find_section(struct elf_file *file, const char *name, GElf_Shdr *out_header)
{
	Elf *elf = file->elf;
	size_t names_index;

	if (elf_getshdrstrndx(elf, &names_index) || !may_load(file, elf_getscn(elf, names_index)))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, out_header)
					    ? elf_strptr(elf, names_index, out_header->sh_name)
					    : NULL;

		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

static const char *section_data(struct elf_image *image, const char *name, size_t *out_sz)
{
	struct elf_file *file = (struct elf_file *)image;
	GElf_Shdr header;
	Elf_Scn *section = find_section(file, name, &header);
	const Elf_Data *data =
		section && may_load(file, section) ? elf_rawdata(section, NULL) : NULL;

	if (!data)
		return NULL;
	*out_sz = data->d_size;
	return data->d_buf;
}

static uint64_t locate_section(struct elf_image *image, const char *name, uint64_t *out_addr)
{
	GElf_Shdr header;

	if (!find_section((struct elf_file *)image, name, &header))
		return 0;
	*out_addr = header.sh_addr;
	return header.sh_size;
}

static void close_file(struct elf_image *image)
{
	struct elf_file *file = (struct elf_file *)image;

	elf_end(file->elf);
	table_clear(&file->loaded_sections);
	free(image);
}

/* libelf allocates for each at once, and no program has more than its header can count. */
static bool has_too_many_parts(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_phnum == PN_XNUM ||
		       (header.narrow.e_shoff && !header.narrow.e_shnum);
	return header.wide.e_phnum == PN_XNUM || (header.wide.e_shoff && !header.wide.e_shnum);
}

struct elf_image *elf_image_from_file(int fd)
{
	static const struct elf_image_ops ops = { find_symbol, read_data,	 section_data,
						  close_file,  find_file_offset, locate_section };
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (has_too_many_parts(fd))
		return NULL;
	elf_version(EV_CURRENT);

	/* Read, not mapped: a file cut under a mapping would kill pitviper with SIGBUS. */
	struct elf_file file = { .image.ops = &ops,
				 .elf = elf_begin(fd, ELF_C_READ, NULL),
				 .fd = fd,
				 .loaded_sections = SET_OF(uint64_t) };

	if (!file.elf || !gelf_getehdr(file.elf, &header) ||
	    elf_getphdrnum(file.elf, &file.segment_cnt)) {
		elf_end(file.elf);
		return NULL;
	}
	file.image.machine = header.e_machine;
	file.image.is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	for (size_t i = 0; i < file.segment_cnt; i++) {
		if (gelf_getphdr(file.elf, (int)i, &segment) && segment.p_type == PT_LOAD)
			elf_image_add_segment(&file.image, segment.p_offset, segment.p_vaddr,
					      segment.p_memsz);
	}
	return alloc_copy(&file, sizeof(file));
}
