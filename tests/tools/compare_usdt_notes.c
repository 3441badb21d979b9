/*
 * compare_usdt_notes FILE [--ours]: prints an ELF file's USDT probe sites as pitviper reads them,
 * and then as libbcc does.
 */
#include "symbols/usdt_notes.h"

#include <bcc/bcc_usdt.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

static void *bcc_context;

static void print_site(const char *reader, const char *provider, const char *name, uint64_t addr,
		       uint64_t semaphore_addr)
{
	printf("%s %s:%s %" PRIx64 " %" PRIx64 "\n", reader, provider, name, addr, semaphore_addr);
}

static void print_bcc_probe(struct bcc_usdt *probe)
{
	struct bcc_usdt_location site;

	for (int i = 0; i < probe->num_locations; i++) {
		if (!bcc_usdt_get_location(bcc_context, probe->provider, probe->name, i, &site))
			print_site("bcc", probe->provider, probe->name, site.address,
				   probe->semaphore);
	}
}

int main(int argc, char **argv)
{
	struct elf_image *image = argc >= 2 ? elf_image_from_file(open(argv[1], O_RDONLY)) : NULL;
	struct usdt_note note;

	if (!image)
		return 2;
	for (struct usdt_notes notes = usdt_notes_of(image); usdt_notes_next(&notes, &note);)
		print_site("pitviper", note.provider, note.name, note.addr, note.semaphore_addr);
	elf_image_close(image);
	bcc_context = argc == 2 ? bcc_usdt_new_frompath(argv[1]) : NULL;
	if (bcc_context) {
		bcc_usdt_foreach(bcc_context, print_bcc_probe);
		bcc_usdt_close(bcc_context);
	}
	return 0;
}
