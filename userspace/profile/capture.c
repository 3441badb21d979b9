#include "profile/capture.h"

#include "portable.h"
#include "profile/capture_message.h"
#include "util/alloc.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

/* The first byte is not text, and a transfer that changes line ends breaks the rest. */
static const char MAGIC[8] = "\x89PVP\r\n\x1a\n";

/* Little-endian. */
struct header {
	char magic[sizeof(MAGIC)];
	uint32_t version;
	uint32_t body_sz;
	uint32_t compressed_sz;
};

static uint32_t oldest_version_for(const struct profile *profile)
{
	if (profile->frame_sources || profile_has_native_frames(profile))
		return CAPTURE_NATIVE_VERSION;
	if (profile->incidents.count ||
	    (profile->kind == PROFILE_SAMPLED && profile->timeline.count))
		return CAPTURE_INCIDENTS_VERSION;
	if (profile->has_tasks)
		return CAPTURE_TASKS_VERSION;
	return profile->kind == PROFILE_SAMPLED ? CAPTURE_SAMPLED_VERSION : CAPTURE_TRACED_VERSION;
}

uint8_t *capture_encode(const struct profile *profile, size_t *out_sz, struct failure *failure)
{
	size_t body_sz;
	uint8_t *body = capture_message_pack(profile, &body_sz);
	uLongf compressed_sz = compressBound(body_sz);
	uint8_t *file = alloc_resize(NULL, sizeof(struct header) + compressed_sz, 1);
	bool encoded =
		body_sz <= CAPTURE_MAX_BODY_BYTES &&
		compress(file + sizeof(struct header), &compressed_sz, body, body_sz) == Z_OK;
	struct header header = {
		.version = htole32(oldest_version_for(profile)),
		.body_sz = htole32(body_sz),
		.compressed_sz = htole32(compressed_sz),
	};

	free(body);
	if (!encoded) {
		free(file);
		failure_set(failure,
			    "the profile is too large for a capture (%zu MiB; the limit is 1 GiB). "
			    "Record for a shorter time, or with a lower -F.",
			    body_sz >> 20);
		return NULL;
	}
	memcpy(header.magic, MAGIC, sizeof(MAGIC));
	memcpy(file, &header, sizeof(header));
	*out_sz = sizeof(header) + compressed_sz;
	return file;
}

static bool fail_cut(const char *name, struct failure *failure)
{
	return fail(failure,
		    "%s is cut short: the capture's end is missing. Copy it again from where it "
		    "was recorded.",
		    name);
}

static bool fail_damaged(const char *name, const char *fault, struct failure *failure)
{
	return fail(failure,
		    "%s is damaged: %s. Copy it again from where it was recorded, or record again.",
		    name, fault);
}

bool capture_is_next(struct input_stream *stream)
{
	return input_stream_peek(stream) == (uint8_t)MAGIC[0];
}

bool capture_has_magic(const void *start, size_t size)
{
	return size >= sizeof(MAGIC) && !memcmp(start, MAGIC, sizeof(MAGIC));
}

static bool read_header(struct input_stream *stream, struct header *header, struct failure *failure)
{
	const char *name = input_stream_name(stream);
	ssize_t size = input_stream_read(stream, header, sizeof(*header), failure);

	if (size < 0)
		return false;
	if (memcmp(header->magic, MAGIC, min_u64(size, sizeof(MAGIC))) != 0)
		return fail(failure,
			    "%s is not a pitviper capture: it doesn't start like one. Make one "
			    "with 'pitviper record', and copy it as binary.",
			    name);
	if ((size_t)size < sizeof(*header))
		return fail_cut(name, failure);
	header->version = le32toh(header->version);
	header->body_sz = le32toh(header->body_sz);
	header->compressed_sz = le32toh(header->compressed_sz);
	if (header->version > CAPTURE_FORMAT_VERSION)
		return fail(failure,
			    "%s has format version %u, and this pitviper reads up to version %d. "
			    "Upgrade pitviper to open it.",
			    name, header->version, CAPTURE_FORMAT_VERSION);
	if (!header->version)
		return fail_damaged(name, "its format version is 0", failure);
	if (header->body_sz > CAPTURE_MAX_BODY_BYTES ||
	    header->compressed_sz > compressBound(header->body_sz))
		return fail_damaged(name, "its header gives a size over the limit of 1 GiB",
				    failure);
	return true;
}

static bool read_body(struct input_stream *stream, const struct header *header, uint8_t *body,
		      struct failure *failure)
{
	const char *name = input_stream_name(stream);
	/* One byte more, to notice whatever follows. */
	uint8_t *compressed = alloc_resize(NULL, header->compressed_sz + 1ULL, 1);
	ssize_t size = input_stream_read(stream, compressed, header->compressed_sz + 1ULL, failure);
	uLongf body_sz = header->body_sz;
	bool ok = true;

	if (size < 0)
		ok = false;
	else if (size < header->compressed_sz)
		ok = fail_cut(name, failure);
	else if (size > header->compressed_sz)
		ok = fail_damaged(name, "other data follows the capture", failure);
	else if (uncompress(body, &body_sz, compressed, size) != Z_OK || body_sz != header->body_sz)
		ok = fail_damaged(name, "its contents fail their checksum", failure);
	free(compressed);
	return ok;
}

struct profile *capture_read(struct input_stream *stream, struct failure *failure)
{
	struct profile *profile = NULL;
	struct header header;
	const char *fault;

	if (!read_header(stream, &header, failure))
		return NULL;

	uint8_t *body = alloc_resize(NULL, header.body_sz, 1);

	if (read_body(stream, &header, body, failure)) {
		profile = capture_message_unpack(body, header.body_sz, &fault);
		if (!profile)
			fail_damaged(input_stream_name(stream), fault, failure);
	}
	free(body);
	return profile;
}
