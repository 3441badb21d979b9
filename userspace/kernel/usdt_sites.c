#include "kernel/usdt_sites.h"

#include "arch.h"
#include "symbols/usdt_notes.h"
#include "util/alloc.h"

#include <errno.h>
#include <stdlib.h>

/* Returns its offset in struct pt_regs, or -1. */
static int find_register(const char *name, size_t size)
{
	static const char *const names[][2] = { ARCH_SAVED_REGISTER_NAMES };

	for (size_t i = 0; i < 2 * ARRAY_LEN(names); i++) {
		const char *known = names[i / 2][i % 2];

		if (known && strlen(known) == size && !memcmp(known, name, size))
			return (int)(i / 2 * sizeof(__u64));
	}
	return -1;
}

union probe_argument usdt_parse_argument(const char *arguments)
{
	const union probe_argument unknown = { .place = ARGUMENT_UNKNOWN };
	const char *end = arguments + strcspn(arguments, " ");
	const char *operand = memchr(arguments, '@', end - arguments);

	if (!operand++ || operand == end)
		return unknown;

	bool is_constant = *operand == '$';
	char *rest;
	long number = strtol(operand + is_constant, &rest, 0);

	if (number != (__s32)number || rest > end)
		return unknown;
	if (is_constant && rest == end && rest > operand + 1)
		return (union probe_argument){ .place = ARGUMENT_CONSTANT,
					       .number = (__s32)number };

	bool is_in_memory = *rest == '(' && end[-1] == ')';
	int register_off = is_in_memory ? find_register(rest + 1, end - rest - 2)
					: find_register(operand, end - operand);

	if (is_constant || register_off < 0)
		return unknown;
	return (union probe_argument){
		.place = is_in_memory ? ARGUMENT_IN_MEMORY : ARGUMENT_IN_REGISTER,
		.number = (__s32)number,
		.register_off = register_off,
	};
}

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
	sites->cookies[sites->count++] = usdt_parse_argument(note->arguments).cookie;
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
