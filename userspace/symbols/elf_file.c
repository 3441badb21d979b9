#include "symbols/elf_image.h"

#include "util/alloc.h"

#include <gelf.h>
#include <unistd.h>

struct elf_file {
	struct elf_image image;
	Elf *elf;
	int fd;
	size_t segment_cnt;
};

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
	Elf *elf = ((struct elf_file *)image)->elf;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB) &&
		    find_in_table(elf, section, &header, name, out_addr))
			return true;
	}
	return false;
}

static bool read_data(struct elf_image *image, void *out, size_t size, uint64_t addr)
{
	const struct elf_file *file = (struct elf_file *)image;
	GElf_Phdr segment;

	for (size_t i = 0; i < file->segment_cnt; i++) {
		if (gelf_getphdr(file->elf, (int)i, &segment) && segment.p_type == PT_LOAD &&
		    addr >= segment.p_vaddr && addr - segment.p_vaddr + size <= segment.p_filesz)
			return pread(file->fd, out, size,
				     (off_t)(segment.p_offset + addr - segment.p_vaddr)) ==
			       (ssize_t)size;
	}
	return false;
}

static const char *section_data(struct elf_image *image, const char *name, size_t *out_sz)
{
	Elf *elf = ((struct elf_file *)image)->elf;
	size_t names_index;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names_index))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names_index, header.sh_name)
					    : NULL;
		const Elf_Data *data =
			found && !strcmp(found, name) ? elf_rawdata(section, NULL) : NULL;

		if (data) {
			*out_sz = data->d_size;
			return data->d_buf;
		}
	}
	return NULL;
}

static void close_file(struct elf_image *image)
{
	elf_end(((struct elf_file *)image)->elf);
	free(image);
}

struct elf_image *elf_image_from_file(int fd)
{
	static const struct elf_image_ops ops = { find_symbol, read_data, section_data,
						  close_file };
	GElf_Ehdr header;
	GElf_Phdr segment;

	elf_version(EV_CURRENT);

	/* Read, not mapped: a file cut under a mapping would kill pitviper with SIGBUS. */
	struct elf_file file = { .image.ops = &ops,
				 .elf = elf_begin(fd, ELF_C_READ, NULL),
				 .fd = fd };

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
