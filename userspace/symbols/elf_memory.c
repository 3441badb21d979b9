/* Looks up exported symbols as the dynamic linker does, in the tables that it has loaded. */
#include "symbols/elf_image.h"

#include "util/alloc.h"

#include <libelf.h>

#define SEGMENTS_MAX 64
#define DYNAMIC_ENTRIES_MAX 512
#define HASH_CHAIN_MAX 1024
#define SYMBOL_NAME_MAX 64

struct elf_memory {
	struct elf_image image;
	const struct memory_reader *memory;
	uint64_t load_off;
	uint64_t hash_addr;
	uint64_t symbols_addr;
	uint64_t names_addr;
};

struct gnu_hash_header {
	uint32_t bucket_cnt;
	uint32_t first_symbol;
	uint32_t filter_word_cnt;
	uint32_t filter_shift;
};

static bool read_data(struct elf_image *image, void *out, size_t size, uint64_t addr)
{
	const struct elf_memory *loaded = (struct elf_memory *)image;

	return memory_read(loaded->memory, out, size, addr + loaded->load_off);
}

static bool symbol_matches(struct elf_memory *loaded, uint64_t index, const char *name,
			   uint64_t *out_addr)
{
	size_t name_sz = min_u64(strlen(name) + 1, SYMBOL_NAME_MAX);
	char found[SYMBOL_NAME_MAX];
	Elf64_Sym symbol;

	if (!read_data(&loaded->image, &symbol, sizeof(symbol),
		       loaded->symbols_addr + index * sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    !read_data(&loaded->image, found, name_sz, loaded->names_addr + symbol.st_name) ||
	    memcmp(found, name, name_sz) != 0)
		return false;
	*out_addr = symbol.st_value;
	return true;
}

static bool find_symbol(struct elf_image *image, const char *name, uint64_t *out_addr)
{
	struct elf_memory *loaded = (struct elf_memory *)image;
	struct gnu_hash_header header;
	uint32_t first, chain = 0;

	if (!loaded->hash_addr || !read_data(image, &header, sizeof(header), loaded->hash_addr) ||
	    !header.bucket_cnt)
		return false;

	uint64_t buckets_addr = loaded->hash_addr + sizeof(header) + 8ULL * header.filter_word_cnt;
	uint64_t chains_addr = buckets_addr + 4ULL * header.bucket_cnt - 4ULL * header.first_symbol;

	if (!read_data(image, &first, sizeof(first),
		       buckets_addr +
			       4 * ((uint32_t)elf_gnu_hash(name) % (uint64_t)header.bucket_cnt)) ||
	    first < header.first_symbol)
		return false;
	/* The low bit marks a chain's last symbol. */
	for (uint64_t index = first; !(chain & 1) && index - first < HASH_CHAIN_MAX; index++) {
		if (symbol_matches(loaded, index, name, out_addr))
			return true;
		if (!read_data(image, &chain, sizeof(chain), chains_addr + 4 * index))
			break;
	}
	return false;
}

static void read_dynamic_section(struct elf_memory *loaded, uint64_t addr)
{
	Elf64_Dyn entry;

	for (uint64_t i = 0; i < DYNAMIC_ENTRIES_MAX; i++) {
		if (!read_data(&loaded->image, &entry, sizeof(entry), addr + i * sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			return;

		/* glibc adds the load offset to these in place; musl doesn't. */
		uint64_t value = entry.d_un.d_ptr >= loaded->image.end_addr
					 ? entry.d_un.d_ptr - loaded->load_off
					 : entry.d_un.d_ptr;

		if (entry.d_tag == DT_GNU_HASH)
			loaded->hash_addr = value;
		else if (entry.d_tag == DT_SYMTAB)
			loaded->symbols_addr = value;
		else if (entry.d_tag == DT_STRTAB)
			loaded->names_addr = value;
	}
}

static void close_memory(struct elf_image *image)
{
	free(image);
}

struct elf_image *elf_image_from_memory(const struct memory_reader *memory, uint64_t header_addr)
{
	static const struct elf_image_ops ops = { find_symbol, read_data, NULL, close_memory };
	struct elf_memory loaded = { .image = { &ops, .is_64_bit = true }, .memory = memory };
	Elf64_Phdr segments[SEGMENTS_MAX];
	uint64_t dynamic_addr = 0;
	Elf64_Ehdr header;

	if (!memory_read(memory, &header, sizeof(header), header_addr) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > SEGMENTS_MAX ||
	    !memory_read(memory, segments, header.e_phnum * sizeof(*segments),
			 header_addr + header.e_phoff))
		return NULL;
	loaded.image.machine = header.e_machine;
	for (int i = 0; i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD)
			elf_image_add_segment(&loaded.image, segments[i].p_offset,
					      segments[i].p_vaddr, segments[i].p_memsz);
		else if (segments[i].p_type == PT_DYNAMIC)
			dynamic_addr = segments[i].p_vaddr;
	}
	loaded.load_off = header_addr - loaded.image.start_addr;
	if (dynamic_addr)
		read_dynamic_section(&loaded, dynamic_addr);
	return alloc_copy(&loaded, sizeof(loaded));
}
