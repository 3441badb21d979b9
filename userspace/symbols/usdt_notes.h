/* The USDT probes that an ELF file declares in .note.stapsdt. */
#pragma once

#include "symbols/elf_image.h"

/* One site of a probe. The strings last as long as the image; the addresses are the file's. */
struct usdt_note {
	const char *provider;
	const char *name;
	uint64_t addr;
	uint64_t semaphore_addr; /* 0 if it has none */
	const char *arguments;
};

struct usdt_notes {
	const char *at;
	size_t left_sz;
};

struct usdt_notes usdt_notes_of(struct elf_image *image);
/* Returns false at the end, or at the first note that is malformed. */
bool usdt_notes_next(struct usdt_notes *notes, struct usdt_note *out);
/* Finds a probe's first site. `out` may be NULL. */
bool usdt_find(struct elf_image *image, const char *provider, const char *name,
	       struct usdt_note *out);
