#include "symbols/libc_kind.h"

#include "util/text.h"

#include <elf.h>

#define SEGMENTS_MAX 64
#define DYNAMIC_ENTRIES_MAX 512

static uint64_t find_dynamic_section(struct elf_image *image)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (!elf_read(image, &header, sizeof(header), image->start_addr))
		return 0;
	for (uint64_t i = 0; i < min_u64(header.e_phnum, SEGMENTS_MAX); i++) {
		if (elf_read(image, &segment, sizeof(segment),
			     image->start_addr + header.e_phoff + i * sizeof(segment)) &&
		    segment.p_type == PT_DYNAMIC)
			return segment.p_vaddr;
	}
	return 0;
}

/* Alpine calls it libc.musl-x86_64.so.1, and others libc.so. glibc is libc.so.6. */
static bool names_musl(struct elf_image *image, uint64_t name_addr)
{
	char name[sizeof("libc.musl")] = "";

	return elf_read(image, name, sizeof(name) - 1, name_addr) &&
	       (!strcmp(name, "libc.so") || !strcmp(name, "libc.musl"));
}

bool elf_uses_musl(struct elf_image *image)
{
	Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
	uint64_t dynamic_addr = find_dynamic_section(image), names_addr = 0;
	size_t count = 0, size;
	bool needs_libraries = false;

	for (; dynamic_addr && count < DYNAMIC_ENTRIES_MAX &&
	       elf_read(image, &entries[count], sizeof(*entries),
			dynamic_addr + count * sizeof(*entries)) &&
	       entries[count].d_tag != DT_NULL;
	     count++) {
		if (entries[count].d_tag == DT_STRTAB)
			names_addr = entries[count].d_un.d_ptr;
		needs_libraries |= entries[count].d_tag == DT_NEEDED;
	}
	for (size_t i = 0; i < count; i++) {
		if (entries[i].d_tag == DT_NEEDED &&
		    names_musl(image, names_addr + entries[i].d_un.d_val))
			return true;
	}
	/* Of the two, only glibc leaves this note in a static program. */
	return !needs_libraries && elf_has_symbol(image, "__libc_start_main") &&
	       !elf_section_data(image, ".note.ABI-tag", &size);
}
