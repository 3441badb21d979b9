#include "profile/capture.h"

#include "portable.h"
#include "profile/capture_cost.h"
#include "profile/capture_message.h"
#include "util/alloc.h"
#include "util/input_limits.h"

#include <endian.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

/* A body of up to this size is inflated once. A larger one is first checked in pieces. */
#define WINDOW_MAX_BYTES (32U << 20)
#define READ_STEP_BYTES (1U << 20)
/* gzip gains next to nothing on a zlib stream, and at most this on the dullest. */
#define GZIP_MAX_RATIO 16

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

static bool compress_body(uint8_t *out, uLongf *out_sz, const uint8_t *body, size_t body_sz)
{
	struct body_reader reader = { body, body + body_sz };

	if (compress(out, out_sz, body, body_sz) != Z_OK)
		return false;
	if (capture_cost_check(&reader, body_sz, input_memory_limit_bytes(*out_sz)) ==
	    COST_IS_WITHIN_LIMIT)
		return true;
	/* It is so regular that a reader would refuse it. The limit grows with the file. */
	*out_sz = compressBound(body_sz);
	return compress2(out, out_sz, body, body_sz, Z_NO_COMPRESSION) == Z_OK;
}

uint8_t *capture_encode(const struct profile *profile, size_t *out_sz, struct failure *failure)
{
	size_t body_sz;
	uint8_t *body = capture_message_pack(profile, &body_sz);
	uLongf compressed_sz = compressBound(body_sz);
	uint8_t *file = alloc_resize(NULL, sizeof(struct header) + compressed_sz, 1);
	bool encoded = body_sz <= CAPTURE_MAX_BODY_BYTES &&
		       compress_body(file + sizeof(struct header), &compressed_sz, body, body_sz);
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

static bool fail_costly(const struct input_stream *stream, struct failure *failure)
{
	return fail(failure,
		    "%s unpacks to more than the limit of %d MiB of memory plus %d times its size, "
		    "which no recording does. If it is gzipped, unpack it; otherwise record again.",
		    input_stream_name(stream), INPUT_FREE_MEMORY_MIB, INPUT_MEMORY_PER_STORED_BYTE);
}

/* `compressed` has room for one byte more, to notice whatever follows. */
static bool read_compressed(struct input_stream *stream, uint8_t *compressed, size_t compressed_sz,
			    struct failure *failure)
{
	const char *name = input_stream_name(stream);
	size_t read_sz = 0;

	for (ssize_t size = 1; size && read_sz <= compressed_sz; read_sz += size) {
		if (read_sz > WINDOW_MAX_BYTES + GZIP_MAX_RATIO * input_stream_stored_bytes(stream))
			return fail_costly(stream, failure);
		size = input_stream_read(stream, compressed + read_sz,
					 min_u64(compressed_sz + 1 - read_sz, READ_STEP_BYTES),
					 failure);
		if (size < 0)
			return false;
	}
	if (read_sz < compressed_sz)
		return fail_cut(name, failure);
	return read_sz == compressed_sz ||
	       fail_damaged(name, "other data follows the capture", failure);
}

struct inflater {
	struct body_reader reader;
	z_stream zlib;
	uint8_t *window;
	size_t window_sz;
	size_t body_sz;
	bool has_failed;
};

static bool inflate_more(struct body_reader *reader)
{
	struct inflater *inflater = (struct inflater *)reader;
	z_stream *zlib = &inflater->zlib;
	size_t size = min_u64(inflater->window_sz, inflater->body_sz - zlib->total_out);

	zlib->next_out = inflater->window;
	zlib->avail_out = size;

	int status = inflate(zlib, Z_NO_FLUSH);

	reader->next = inflater->window;
	reader->end = inflater->window + size;
	inflater->has_failed =
		zlib->avail_out ||
		status != (zlib->total_out < inflater->body_sz ? Z_OK : Z_STREAM_END);
	return !inflater->has_failed;
}

/* Returns the body for the caller to free, or NULL. */
static uint8_t *inflate_body(const struct input_stream *stream, const struct header *header,
			     const uint8_t *compressed, struct failure *failure)
{
	size_t window_sz = min_u64(header->body_sz, WINDOW_MAX_BYTES);
	struct inflater inflater = {
		.reader.refill = inflate_more,
		.zlib = { .next_in = compressed, .avail_in = header->compressed_sz },
		.window = alloc_resize(NULL, window_sz, 1),
		.window_sz = window_sz,
		.body_sz = header->body_sz,
	};
	enum capture_cost cost = COST_IS_UNKNOWN;
	uLongf body_sz = header->body_sz;

	if (inflateInit(&inflater.zlib) == Z_OK && inflate_more(&inflater.reader))
		cost = capture_cost_check(
			&inflater.reader, body_sz,
			input_memory_limit_bytes(input_stream_stored_bytes(stream)));
	inflateEnd(&inflater.zlib);
	if (cost == COST_IS_WITHIN_LIMIT && window_sz < body_sz) {
		inflater.window = alloc_resize(inflater.window, body_sz, 1);
		inflater.has_failed = uncompress(inflater.window, &body_sz, compressed,
						 header->compressed_sz) != Z_OK;
	}
	if (cost == COST_IS_WITHIN_LIMIT && !inflater.has_failed)
		return inflater.window;
	if (cost == COST_IS_OVER_LIMIT)
		fail_costly(stream, failure);
	else
		fail_damaged(input_stream_name(stream),
			     inflater.has_failed ? "its contents fail their checksum"
						 : CAPTURE_FAULT_MALFORMED,
			     failure);
	free(inflater.window);
	return NULL;
}

struct profile *capture_read(struct input_stream *stream, struct failure *failure)
{
	struct header header;
	const char *fault;

	if (!read_header(stream, &header, failure))
		return NULL;

	uint8_t *compressed = alloc_resize(NULL, header.compressed_sz + 1ULL, 1);
	uint8_t *body = read_compressed(stream, compressed, header.compressed_sz, failure)
				? inflate_body(stream, &header, compressed, failure)
				: NULL;

	free(compressed);
	if (!body)
		return NULL;

	struct profile *profile = capture_message_unpack(body, header.body_sz, &fault);

	if (!profile)
		fail_damaged(input_stream_name(stream), fault, failure);
	free(body);
	return profile;
}
