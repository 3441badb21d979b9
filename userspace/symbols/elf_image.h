/* An ELF program or library: from its file, or where that is gone, from a process's memory. */
#pragma once

#include "portable.h"

#include <stdint.h>

struct elf_image;

struct elf_image_ops {
	bool (*find_symbol)(struct elf_image *image, const char *name, uint64_t *out_addr);
	bool (*read)(struct elf_image *image, void *out, size_t size, uint64_t addr);
	/* Returns NULL for a section that is missing. May itself be NULL. */
	const char *(*section_data)(struct elf_image *image, const char *name, size_t *out_sz);
	void (*close)(struct elf_image *image);
	/* NULL for an image in memory. */
	bool (*find_file_offset)(struct elf_image *image, uint64_t addr, size_t size,
				 uint64_t *out_off);
	/* Likewise. Returns the section's size, or 0. */
	uint64_t (*locate_section)(struct elf_image *image, const char *name, uint64_t *out_addr);
};

/* Addresses are those of the file, before any load offset. */
struct elf_image {
	const struct elf_image_ops *ops;
	uint16_t machine;
	bool is_64_bit;
	uint64_t start_addr; /* of its ELF header */
	uint64_t end_addr;
};

/* These return NULL for what isn't ELF. The descriptor or the reader must outlive the image. */
struct elf_image *elf_image_from_file(int fd);
struct elf_image *elf_image_from_memory(const struct memory_reader *memory, uint64_t header_addr);

/* Finds only symbols that the image defines. */
static inline bool elf_find_symbol(struct elf_image *image, const char *name, uint64_t *out_addr)
{
	return image->ops->find_symbol(image, name, out_addr);
}

static inline bool elf_has_symbol(struct elf_image *image, const char *name)
{
	uint64_t addr;

	return elf_find_symbol(image, name, &addr);
}

static inline bool elf_read(struct elf_image *image, void *out, size_t size, uint64_t addr)
{
	return image->ops->read(image, out, size, addr);
}

static inline bool elf_find_file_offset(struct elf_image *image, uint64_t addr, uint64_t *out_off)
{
	return image->ops->find_file_offset &&
	       image->ops->find_file_offset(image, addr, 1, out_off);
}

static inline const char *elf_section_data(struct elf_image *image, const char *name,
					   size_t *out_sz)
{
	return image->ops->section_data ? image->ops->section_data(image, name, out_sz) : NULL;
}

static inline uint64_t elf_locate_section(struct elf_image *image, const char *name,
					  uint64_t *out_addr)
{
	return image->ops->locate_section ? image->ops->locate_section(image, name, out_addr) : 0;
}

static inline void elf_image_close(struct elf_image *image)
{
	if (image)
		image->ops->close(image);
}

static inline void elf_image_add_segment(struct elf_image *image, uint64_t file_off, uint64_t addr,
					 uint64_t size)
{
	if (!image->end_addr)
		image->start_addr = addr - file_off;
	image->end_addr = max_u64(image->end_addr, addr + size);
}
