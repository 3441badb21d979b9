#include "kernel/usdt_sites.h"

#include "arch.h"
#include "kernel/usdt_arguments.h"
#include "symbols/usdt_notes.h"
#include "util/alloc.h"

#include <errno.h>

static bool add_site(struct elf_image *image, const struct usdt_note *note,
		     struct usdt_sites *sites)
{
	uint64_t file_off, semaphore_file_off = 0;
	uint8_t first_byte;

	/* A tool that moves code can leave the notes behind. A trap there would harm the target. */
	if (sites->count == USDT_SITES_MAX ||
	    !elf_read(image, &first_byte, sizeof(first_byte), note->addr) ||
	    !arch_may_begin_nop(first_byte) ||
	    !elf_find_file_offset(image, note->addr, &file_off) ||
	    (note->semaphore_addr &&
	     !elf_find_file_offset(image, note->semaphore_addr, &semaphore_file_off)))
		return false;
	sites->file_offs[sites->count] = file_off;
	sites->semaphore_file_offs[sites->count] = semaphore_file_off;
	sites->cookies[sites->count++] =
		(IS_ARM64 ? usdt_parse_arm64_argument : usdt_parse_x86_argument)(note->arguments)
			.cookie;
	return true;
}

bool usdt_sites_find(int binary_fd, const char *provider, const char *name, struct usdt_sites *out)
{
	struct elf_image *image = elf_image_from_file(binary_fd);
	struct usdt_notes notes = image ? usdt_notes_of(image) : (struct usdt_notes){ 0 };
	struct usdt_note note;
	bool is_sound = image;

	out->count = 0;
	while (is_sound && usdt_notes_next(&notes, &note)) {
		if (!strcmp(note.provider, provider) && !strcmp(note.name, name))
			is_sound = add_site(image, &note, out);
	}
	elf_image_close(image);
	if (is_sound && out->count)
		return true;
	errno = ENOEXEC;
	return false;
}
