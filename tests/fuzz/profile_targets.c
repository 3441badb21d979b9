/* The files that report, export and diff read. */
#include "commands.h"

#include "formats/rules.h"
#include "profile/capture.h"
#include "profile/capture_layout.h"

/*
 * A choice, and a capture's message. It gets headers and checksums here, as no mutation would.
 * A message of odd size is in the file twice, so that chunks are joined too.
 */
bool fuzz_capture(const uint8_t *data, size_t size)
{
	if (size < CHOICE_BYTES)
		return false;

	uLongf body_sz = size - CHOICE_BYTES, compressed_sz = compressBound(body_sz);
	uint8_t *compressed = alloc_resize(NULL, compressed_sz, 1), start[CAPTURE_HEADER_BYTES];
	uint32_t chunk_cnt = 1 + body_sz % 2;
	char *bytes;
	size_t file_sz;
	FILE *file = alloc_stream(&bytes, &file_sz);

	check(compress2(compressed, &compressed_sz, data + CHOICE_BYTES, body_sz, 0) == Z_OK);

	struct chunk_header header = { htole32(body_sz), htole32(compressed_sz) };

	header.checksum = chunk_checksum(&header, compressed);
	capture_encode_header(start, chunk_cnt);
	fwrite(start, sizeof(start), 1, file);
	for (uint32_t i = 0; i < chunk_cnt; i++) {
		fwrite(&header, sizeof(header), 1, file);
		fwrite(compressed, compressed_sz, 1, file);
	}
	fclose(file);

	bool succeeded = run_chosen_command(data, fuzz_file_of(bytes, file_sz)->path);

	free(bytes);
	free(compressed);
	return succeeded;
}

/* A whole file, perhaps gzipped. */
bool fuzz_capture_file(const uint8_t *data, size_t size)
{
	struct input_stream *stream = input_stream_open(fuzz_file_of(data, size)->path);
	struct failure failure = { "" };
	struct profile *profile = capture_read(stream, &failure);
	bool is_accepted = profile;

	check(is_accepted || *failure.text);
	profile_free(profile);
	input_stream_close(stream);
	return is_accepted;
}

/* A choice, and collapsed stacks. */
bool fuzz_collapsed(const uint8_t *data, size_t size)
{
	return size >= CHOICE_BYTES &&
	       run_chosen_command(data,
				  fuzz_file_of(data + CHOICE_BYTES, size - CHOICE_BYTES)->path);
}

bool fuzz_rules(const uint8_t *data, size_t size)
{
	bucket_rules rules = { 0 };
	struct failure failure = { "" };
	bool is_accepted = rules_read(fuzz_file_of(data, size)->path, &rules, &failure);

	check(is_accepted ? rules.count > 0 : *failure.text);
	vec_for_each(rule, &rules) {
		check(*rule->name && rule->line);
		check_utf8(rule->name);
		regex_finds(rule->regex, "shop/größe.py:Shop.checkout");
	}
	bucket_rules_free(&rules);
	return is_accepted;
}
