#include "symbols/usdt_notes.h"

#include <elf.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE_PROBE 3

struct note_addresses {
	uint64_t site;
	uint64_t base;
	uint64_t semaphore;
};

static uint64_t padded(uint64_t size)
{
	return (size + 3) & ~3ULL;
}

struct usdt_notes usdt_notes_of(struct elf_image *image)
{
	struct usdt_notes notes = { 0 };

	if (image->is_64_bit)
		notes.at = elf_section_data(image, ".note.stapsdt", &notes.left_sz);
	return notes;
}

static bool decode(const char *body, size_t size, struct usdt_note *out)
{
	struct note_addresses addresses;

	if (size <= sizeof(addresses))
		return false;
	memcpy(&addresses, body, sizeof(addresses));

	const char *provider = body + sizeof(addresses), *end = body + size;
	const char *provider_end = memchr(provider, '\0', end - provider);
	const char *name_end =
		provider_end ? memchr(provider_end + 1, '\0', end - provider_end - 1) : NULL;

	if (!name_end)
		return false;
	*out = (struct usdt_note){ provider, provider_end + 1, addresses.site, addresses.semaphore,
				   memchr(name_end + 1, '\0', end - name_end - 1) ? name_end + 1
										  : "" };
	return true;
}

bool usdt_notes_next(struct usdt_notes *notes, struct usdt_note *out)
{
	Elf64_Nhdr header;

	while (notes->at && notes->left_sz >= sizeof(header)) {
		memcpy(&header, notes->at, sizeof(header));

		const char *owner = notes->at + sizeof(header);
		uint64_t body_off = sizeof(header) + padded(header.n_namesz);

		if (body_off + header.n_descsz > notes->left_sz)
			return false;

		const char *body = notes->at + body_off;
		size_t note_sz = min_u64(body_off + padded(header.n_descsz), notes->left_sz);

		notes->at += note_sz;
		notes->left_sz -= note_sz;
		if (header.n_type == NOTE_TYPE_PROBE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(owner, NOTE_OWNER, sizeof(NOTE_OWNER)))
			return decode(body, header.n_descsz, out);
	}
	return false;
}

bool usdt_find(struct elf_image *image, const char *provider, const char *name,
	       struct usdt_note *out)
{
	struct usdt_notes notes = usdt_notes_of(image);
	struct usdt_note note;

	while (usdt_notes_next(&notes, &note)) {
		if (strcmp(note.provider, provider) != 0 || strcmp(note.name, name) != 0)
			continue;
		if (out)
			*out = note;
		return true;
	}
	return false;
}
