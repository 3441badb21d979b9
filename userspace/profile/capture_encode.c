#include "profile/capture.h"

#include "profile/capture_cost.h"
#include "profile/capture_layout.h"
#include "profile/capture_message.h"
#include "util/input_limits.h"

#include <string.h>

_Static_assert(sizeof(struct capture_header) == CAPTURE_HEADER_BYTES, "the header's size is fixed");

/* A file's free memory can be spent only once, so each of several chunks must pay for itself. */
static bool compress_body(uint8_t *out, uLongf *out_sz, const uint8_t *body, size_t body_sz,
			  bool is_alone)
{
	struct body_reader reader = { body, body + body_sz };

	if (compress(out, out_sz, body, body_sz) != Z_OK)
		return false;

	uint64_t left_bytes = input_memory_limit_bytes(sizeof(struct chunk_header) + *out_sz) -
			      (is_alone ? 0 : input_memory_limit_bytes(0));

	if (capture_cost_check(&reader, body_sz, &left_bytes) == COST_IS_WITHIN_LIMIT)
		return true;
	/* It is so regular that a reader would refuse it. The limit grows with the file. */
	*out_sz = compressBound(body_sz);
	return compress2(out, out_sz, body, body_sz, Z_NO_COMPRESSION) == Z_OK;
}

/* A chunk that is alone in its file gets room for the file's header before it. */
static uint8_t *encode(const struct profile *profile, bool is_alone, size_t *out_sz,
		       struct failure *failure)
{
	if (profile->is_scaled) {
		failure_set(failure, "can't save a profile whose samples have been scaled for a "
				     "view. This is a bug in pitviper; please report it.");
		return NULL;
	}

	size_t body_sz, chunk_off = is_alone ? CAPTURE_HEADER_BYTES : 0;
	size_t compressed_off = chunk_off + sizeof(struct chunk_header);
	uint8_t *body = capture_message_pack(profile, &body_sz);
	uLongf compressed_sz = compressBound(body_sz);
	uint8_t *bytes = alloc_resize(NULL, compressed_off + compressed_sz, 1);
	bool is_encoded =
		body_sz <= CAPTURE_MAX_BODY_BYTES &&
		compress_body(bytes + compressed_off, &compressed_sz, body, body_sz, is_alone);
	struct chunk_header header = { htole32(body_sz), htole32(compressed_sz) };

	free(body);
	if (!is_encoded) {
		free(bytes);
		failure_set(failure,
			    "the profile is too large for a capture (%zu MiB; the limit is 1 GiB). "
			    "Record for a shorter time, or with a lower -F.",
			    body_sz >> 20);
		return NULL;
	}
	header.checksum = chunk_checksum(&header, bytes + compressed_off);
	memcpy(bytes + chunk_off, &header, sizeof(header));
	*out_sz = compressed_off + compressed_sz;
	return alloc_resize(bytes, *out_sz, 1);
}

void capture_encode_header(uint8_t out[CAPTURE_HEADER_BYTES], uint32_t chunk_cnt)
{
	struct capture_header header = { .version = htole32(CAPTURE_FORMAT_VERSION),
					 .chunk_cnt = htole32(chunk_cnt) };

	memcpy(header.magic, CAPTURE_MAGIC, sizeof(header.magic));
	header.checksum = capture_header_checksum(&header);
	memcpy(out, &header, sizeof(header));
}

uint8_t *capture_encode_chunk(const struct profile *profile, size_t *out_sz,
			      struct failure *failure)
{
	return encode(profile, false, out_sz, failure);
}

uint8_t *capture_encode(const struct profile *profile, size_t *out_sz, struct failure *failure)
{
	uint8_t *file = encode(profile, true, out_sz, failure);

	if (file)
		capture_encode_header(file, 1);
	return file;
}
