/*
 * A file is read in three passes: its chunks are loaded and their checksums compared, the cost of
 * all of them is estimated, and only then are they decoded and joined. So a costly last chunk is
 * refused before any memory is spent on the first. A file of formats 1 to 5 is read as one chunk.
 */
#include "profile/capture.h"

#include "portable.h"
#include "profile/capture_cost.h"
#include "profile/capture_layout.h"
#include "profile/capture_message.h"
#include "util/duration.h"
#include "util/input_limits.h"

#include <string.h>

/* Bodies of up to this size in all are inflated once. The others are first checked in pieces. */
#define WINDOW_MAX_BYTES (32U << 20)
#define READ_STEP_BYTES (1U << 20)
/* gzip gains next to nothing on a zlib stream, and at most this on the dullest. */
#define GZIP_MAX_RATIO 16
#define FAULT_CHECKSUM "its contents fail their checksum"

struct chunk {
	uint32_t body_sz;
	uint32_t compressed_sz;
	uint8_t *compressed;
	uint8_t *body; /* NULL until it is inflated whole */
};

struct reading {
	struct input_stream *stream;
	const char *name;
	struct failure *failure;
	bool is_unfinished;
	uint64_t read_sz;
	VEC(struct chunk) chunks;
};

enum load {
	LOAD_WHOLE,
	LOAD_BROKEN, /* cut or damaged, as the end of an unfinished file may be */
	LOAD_FAILED,
};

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
	return input_stream_peek(stream) == (uint8_t)CAPTURE_MAGIC[0];
}

bool capture_has_magic(const void *start, size_t size)
{
	return size >= CAPTURE_MAGIC_BYTES && !memcmp(start, CAPTURE_MAGIC, CAPTURE_MAGIC_BYTES);
}

static bool fail_costly(const struct input_stream *stream, struct failure *failure)
{
	return fail(failure,
		    "%s unpacks to more than the limit of %d MiB of memory plus %d times its size, "
		    "which no recording does. If it is gzipped, unpack it; otherwise record again.",
		    input_stream_name(stream), INPUT_FREE_MEMORY_MIB, INPUT_MEMORY_PER_STORED_BYTE);
}

static enum load load_bytes(struct reading *reading, void *out, size_t size)
{
	for (size_t done_sz = 0; done_sz < size;) {
		if (reading->read_sz >
		    WINDOW_MAX_BYTES +
			    GZIP_MAX_RATIO * input_stream_stored_bytes(reading->stream)) {
			fail_costly(reading->stream, reading->failure);
			return LOAD_FAILED;
		}

		ssize_t step_sz = input_stream_read(reading->stream, (uint8_t *)out + done_sz,
						    min_u64(size - done_sz, READ_STEP_BYTES),
						    reading->failure);

		if (step_sz < 0)
			return LOAD_FAILED;
		if (!step_sz) {
			fail_cut(reading->name, reading->failure);
			return LOAD_BROKEN;
		}
		done_sz += step_sz;
		reading->read_sz += step_sz;
	}
	return LOAD_WHOLE;
}

static bool read_header(struct reading *reading, struct capture_header *header)
{
	const char *name = reading->name;
	struct failure *failure = reading->failure;
	ssize_t size = input_stream_read(reading->stream, header, sizeof(*header), failure);

	if (size < 0)
		return false;
	if (memcmp(header->magic, CAPTURE_MAGIC, min_u64(size, CAPTURE_MAGIC_BYTES)) != 0)
		return fail(failure,
			    "%s is not a pitviper capture: it doesn't start like one. Make one "
			    "with 'pitviper record', and copy it as binary.",
			    name);
	if ((size_t)size < sizeof(*header))
		return fail_cut(name, failure);
	if (le32toh(header->version) > CAPTURE_FORMAT_VERSION)
		return fail(failure,
			    "%s has format version %u, and this pitviper reads up to version %d. "
			    "Upgrade pitviper to open it.",
			    name, le32toh(header->version), CAPTURE_FORMAT_VERSION);
	return header->version || fail_damaged(name, "its format version is 0", failure);
}

/* Formats 1 to 5 have only zlib's own checksum. */
static enum load load_chunk(struct reading *reading, const struct chunk_header *header,
			    bool has_checksum)
{
	struct chunk chunk = { le32toh(header->body_sz), le32toh(header->compressed_sz) };

	if (chunk.body_sz > CAPTURE_MAX_BODY_BYTES ||
	    chunk.compressed_sz > compressBound(chunk.body_sz)) {
		fail_damaged(reading->name, "its header gives a size over the limit of 1 GiB",
			     reading->failure);
		return LOAD_BROKEN;
	}
	chunk.compressed = alloc_resize(NULL, chunk.compressed_sz, 1);

	enum load load = load_bytes(reading, chunk.compressed, chunk.compressed_sz);

	if (load == LOAD_WHOLE && has_checksum &&
	    header->checksum != chunk_checksum(header, chunk.compressed)) {
		fail_damaged(reading->name, FAULT_CHECKSUM, reading->failure);
		load = LOAD_BROKEN;
	}
	if (load == LOAD_WHOLE)
		vec_push(&reading->chunks, chunk);
	else
		free(chunk.compressed);
	return load;
}

static bool check_end(struct reading *reading)
{
	char byte;
	ssize_t size = input_stream_read(reading->stream, &byte, 1, reading->failure);

	return !size || (size > 0 && fail_damaged(reading->name, "other data follows the capture",
						  reading->failure));
}

static bool load_chunks(struct reading *reading, const struct capture_header *header)
{
	struct chunk_header next = { header->v5.body_sz, header->v5.compressed_sz };
	uint32_t chunk_cnt = le32toh(header->chunk_cnt);
	enum load load = LOAD_WHOLE;

	if (le32toh(header->version) < CAPTURE_FIRST_CHUNKED_VERSION)
		return load_chunk(reading, &next, false) == LOAD_WHOLE && check_end(reading);
	if (header->checksum != capture_header_checksum(header))
		return fail_damaged(reading->name, "its header fails its checksum",
				    reading->failure);
	reading->is_unfinished = chunk_cnt == CAPTURE_UNFINISHED;
	while (load == LOAD_WHOLE &&
	       (reading->is_unfinished || reading->chunks.count < chunk_cnt)) {
		if (reading->chunks.count * CAPTURE_CHUNK_COST_BYTES >
		    input_memory_limit_bytes(input_stream_stored_bytes(reading->stream)))
			return fail_costly(reading->stream, reading->failure);
		load = load_bytes(reading, &next, sizeof(next));
		if (load == LOAD_WHOLE)
			load = load_chunk(reading, &next, true);
	}
	if (!reading->is_unfinished)
		return load == LOAD_WHOLE && check_end(reading);
	return load == LOAD_BROKEN &&
	       (reading->chunks.count || fail(reading->failure,
					      "%s is unfinished, and has no data yet: a recording "
					      "is first written after 4 s. "
					      "If pitviper no longer runs, record again.",
					      reading->name));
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

static bool check_cost(struct reading *reading, struct chunk *chunk, bool keeps_body,
		       uint64_t *left_bytes)
{
	size_t window_sz = min_u64(chunk->body_sz, WINDOW_MAX_BYTES);
	struct inflater inflater = {
		.reader.refill = inflate_more,
		.zlib = { .next_in = chunk->compressed, .avail_in = chunk->compressed_sz },
		.window = alloc_resize(NULL, window_sz, 1),
		.window_sz = window_sz,
		.body_sz = chunk->body_sz,
	};
	enum capture_cost cost = COST_IS_UNKNOWN;

	if (inflateInit(&inflater.zlib) == Z_OK && inflate_more(&inflater.reader))
		cost = capture_cost_check(&inflater.reader, chunk->body_sz, left_bytes);
	inflateEnd(&inflater.zlib);
	if (keeps_body)
		chunk->body = inflater.window;
	else
		free(inflater.window);
	if (cost == COST_IS_OVER_LIMIT)
		return fail_costly(reading->stream, reading->failure);
	return cost == COST_IS_WITHIN_LIMIT ||
	       fail_damaged(reading->name,
			    inflater.has_failed ? FAULT_CHECKSUM : CAPTURE_FAULT_MALFORMED,
			    reading->failure);
}

static bool check_costs(struct reading *reading)
{
	uint64_t left_bytes = input_memory_limit_bytes(input_stream_stored_bytes(reading->stream));
	uint64_t inflated_sz = 0;

	vec_for_each(chunk, &reading->chunks) {
		inflated_sz += chunk->body_sz;
		if (!check_cost(reading, chunk, inflated_sz <= WINDOW_MAX_BYTES, &left_bytes))
			return false;
	}
	return true;
}

static struct profile *decode(struct chunk *chunk, struct capture_sums *sums,
			      const char **out_fault)
{
	uint8_t *body = chunk->body ?: alloc_resize(NULL, chunk->body_sz, 1);
	uLongf body_sz = chunk->body_sz;
	bool is_inflated = chunk->body || uncompress(body, &body_sz, chunk->compressed,
						     chunk->compressed_sz) == Z_OK;

	free(chunk->compressed);
	*chunk = (struct chunk){ 0 };
	*out_fault = FAULT_CHECKSUM;

	struct profile *profile =
		is_inflated ? capture_message_unpack(body, body_sz, sums, out_fault) : NULL;

	free(body);
	return profile;
}

static bool is_same_lock_wait(const struct segment *part, const struct segment *next)
{
	return part->state == STATE_LOCK_WAIT && next->state == STATE_LOCK_WAIT && !part->account &&
	       !next->account && part->node == next->node &&
	       part->start_ns + part->duration_ns == next->start_ns;
}

/* Only its end tells a wait's holder, so the parts of it in earlier windows have none. */
static void carry_holders_back(struct profile *profile)
{
	const struct segment **next_by_thread =
		alloc_zeroed(profile->threads.count, sizeof(const struct segment *));

	for (size_t i = profile->timeline.count; i-- > 0;) {
		struct segment *segment = &profile->timeline.items[i];
		const struct segment *next = next_by_thread[segment->thread];

		if (next && segment->labels.holder == ROOT_NODE && is_same_lock_wait(segment, next))
			segment->labels.holder = next->labels.holder;
		next_by_thread[segment->thread] = segment;
	}
	free(next_by_thread);
}

/*
 * profile_append() would move or sort the whole timeline for each chunk that is out of order, as
 * after a step of the system's clock. So the timeline is kept aside, and sorted once.
 */
static const char *join_later_chunks(struct reading *reading, struct profile *whole,
				     struct capture_sums *sums)
{
	__typeof__(whole->timeline) timeline = whole->timeline;
	bool is_in_order = true;
	const char *fault = NULL;

	memset(&whole->timeline, 0, sizeof(whole->timeline));
	whole->window_cnt = whole->window_cnt ?: 1;
	for (size_t i = 1; i < reading->chunks.count && !fault; i++) {
		struct profile *next = decode(&reading->chunks.items[i], sums, &fault);

		if (next && next->kind != whole->kind)
			fault = "its chunks are of different kinds";
		if (next && !fault) {
			next->start_unix_ns = max_u64(next->start_unix_ns, whole->start_unix_ns);
			profile_append(whole, next);
		}
		vec_for_each(segment, &whole->timeline) {
			if (segment->start_ns > PROFILE_MAX_SUM)
				fault = "its chunks are impossibly far apart";
			is_in_order &=
				!timeline.count ||
				segment->start_ns >= timeline.items[timeline.count - 1].start_ns;
			vec_push(&timeline, *segment);
		}
		whole->timeline.count = 0;
		profile_free(next);
	}
	free(whole->timeline.items);
	whole->timeline = timeline;
	if (!is_in_order)
		profile_sort_timeline(whole);
	whole->figure_sum = sums->figure_sum;
	return fault;
}

static void note_unfinished(struct profile *profile)
{
	char *note = alloc_format("This capture is unfinished: pitviper was killed, or is still "
				  "recording. It has the first %s of the recording.",
				  duration_format(profile->duration_ns).text);

	profile_add_remark(profile, &profile->notes, note);
	free(note);
}

static struct profile *decode_all(struct reading *reading)
{
	struct capture_sums sums = { 0 };
	const char *fault;
	struct profile *whole = decode(reading->chunks.items, &sums, &fault);

	if (whole && reading->chunks.count > 1)
		fault = join_later_chunks(reading, whole, &sums);
	if (!whole || fault) {
		fail_damaged(reading->name, fault, reading->failure);
		profile_free(whole);
		return NULL;
	}
	carry_holders_back(whole);
	if (reading->is_unfinished)
		note_unfinished(whole);
	return whole;
}

struct profile *capture_read(struct input_stream *stream, struct failure *failure)
{
	struct reading reading = { stream, input_stream_name(stream), failure };
	struct capture_header header;
	bool is_sound = read_header(&reading, &header) && load_chunks(&reading, &header) &&
			check_costs(&reading);
	struct profile *profile = is_sound ? decode_all(&reading) : NULL;

	vec_for_each(chunk, &reading.chunks) {
		free(chunk->compressed);
		free(chunk->body);
	}
	free(reading.chunks.items);
	return profile;
}
