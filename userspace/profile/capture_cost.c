/*
 * protobuf-c turns two bytes of a message into a hundred, and zlib a byte into a thousand, so a
 * small file could take gigabytes. This walks the wire format by the generated descriptors,
 * allocates nothing, and adds up what protobuf-c, the model and a report will take.
 *
 * An allocator with a budget would be less code, but would spend the budget before it refused.
 */
#include "profile/capture_cost.h"

#include "capture.pb-c.h"
#include "portable.h"
#include "util/alloc.h"

#include <stddef.h>

#define VARINT_MAX_BYTES 10
#define FIELD_BYTES 64	    /* protobuf-c's note of a field, and the allocation that it gets */
#define ELEMENT_BYTES 8	    /* of a column */
#define TEXT_COPIES 3	    /* in the body, the message and the model */
#define ESCAPE_BYTES 8	    /* for a byte that is spelled \xNN, in two copies */
#define FREE_COLUMNS_MAX 11 /* the most that a trace's samples have */

struct part_cost {
	const ProtobufCMessageDescriptor *message;
	uint32_t bytes; /* in the model and a report; for a list of columns, of each row */
};

struct scan {
	struct body_reader *reader;
	uint64_t offset;
	uint64_t left_bytes; /* of the limit */
	bool is_over_limit;
	bool is_traced;
	uint64_t thread_cnt;
	uint64_t node_cnt;
	bool has_tasks;
	uint32_t free_column_cnt; /* that the samples being scanned may still have */
};

/* Of one message. */
struct tally {
	const ProtobufCMessageDescriptor *message;
	uint64_t field_cnt;
	uint64_t seen_fields; /* a bit for each, by its place in the descriptor */
};

static const struct part_cost PART_COSTS[] = {
	{ &pvp__function__descriptor, 120 }, { &pvp__thread__descriptor, 300 },
	{ &pvp__process__descriptor, 50 },   { &pvp__frames__descriptor, 120 },
	{ &pvp__nodes__descriptor, 100 },    { &pvp__samples__descriptor, 96 },
	{ &pvp__timeline__descriptor, 56 },  { &pvp__mapping__descriptor, 50 },
	{ &pvp__rows__descriptor, 112 },     { &pvp__label_sets__descriptor, 96 },
};

static uint32_t model_bytes_of(const ProtobufCMessageDescriptor *message)
{
	for (size_t i = 0; i < ARRAY_LEN(PART_COSTS); i++) {
		if (PART_COSTS[i].message == message)
			return PART_COSTS[i].bytes;
	}
	return 0;
}

/* All that follow return whether the scan can go on. */
static bool charge(struct scan *scan, uint64_t bytes)
{
	scan->is_over_limit = bytes > scan->left_bytes;
	scan->left_bytes -= bytes;
	return !scan->is_over_limit;
}

static bool has_input(struct scan *scan)
{
	return scan->reader->next < scan->reader->end || scan->reader->refill(scan->reader);
}

static bool read_varint(struct scan *scan, uint64_t end_offset, uint64_t *out)
{
	*out = 0;
	for (int shift = 0;
	     shift < 7 * VARINT_MAX_BYTES && scan->offset < end_offset && has_input(scan);
	     shift += 7) {
		uint8_t byte = *scan->reader->next++;

		scan->offset++;
		*out |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

struct piece {
	uint64_t size;
	uint64_t high_cnt; /* bytes that end no varint, and aren't ASCII */
	uint64_t zero_cnt;
};

/* Passes over as much of a value as is at hand. */
static bool read_piece(struct scan *scan, uint64_t end_offset, struct piece *out)
{
	if (!has_input(scan))
		return false;

	const uint8_t *bytes = scan->reader->next;
	struct piece piece = { min_u64(end_offset - scan->offset, scan->reader->end - bytes) };

	for (size_t i = 0; i < piece.size; i++) {
		piece.high_cnt += bytes[i] >> 7;
		piece.zero_cnt += !bytes[i];
	}
	scan->reader->next += piece.size;
	scan->offset += piece.size;
	*out = piece;
	return true;
}

static bool scan_bytes(struct scan *scan, uint64_t end_offset)
{
	struct piece piece;

	if (!charge(scan, TEXT_COPIES * (end_offset - scan->offset)))
		return false;
	while (scan->offset < end_offset) {
		if (!read_piece(scan, end_offset, &piece) ||
		    !charge(scan, ESCAPE_BYTES * (piece.high_cnt + piece.zero_cnt)))
			return false;
	}
	return true;
}

/*
 * CPython 3.11's probes give counts and no times. Threads that made the same calls then have the
 * same rows, which compress as well as zeros do. So a trace may have a sample for each thread and
 * node.
 */
static uint64_t take_free_rows(struct scan *scan)
{
	if (!scan->is_traced || !scan->free_column_cnt)
		return 0;
	scan->free_column_cnt--;
	return scan->thread_cnt * scan->node_cnt * (scan->has_tasks ? 2 : 1);
}

static bool is_capture_field(const struct tally *tally, const ProtobufCFieldDescriptor *field,
			     size_t offset)
{
	return field && tally->message == &pvp__capture__descriptor && field->offset == offset;
}

static bool scan_column(struct scan *scan, const struct tally *tally,
			const ProtobufCFieldDescriptor *field, uint64_t end_offset)
{
	bool is_first = field == tally->message->fields;
	bool is_continued = tally->seen_fields >> (field - tally->message->fields) & 1;
	uint64_t row_bytes = ELEMENT_BYTES + (is_first ? model_bytes_of(tally->message) : 0);
	uint64_t free_cnt = is_continued ? 0 : take_free_rows(scan);
	struct piece piece;

	while (scan->offset < end_offset) {
		if (!read_piece(scan, end_offset, &piece))
			return false;

		uint64_t row_cnt = piece.size - piece.high_cnt;

		if (piece.size > (row_cnt + 1) * VARINT_MAX_BYTES)
			return false;
		if (is_first && tally->message == &pvp__nodes__descriptor)
			scan->node_cnt += row_cnt;
		if (!charge(scan, excess_u64(row_cnt, free_cnt) * row_bytes +
					  (free_cnt ? 0 : piece.high_cnt)))
			return false;
		free_cnt -= min_u64(row_cnt, free_cnt);
	}
	return true;
}

static bool scan_message(struct scan *scan, const ProtobufCMessageDescriptor *message,
			 uint64_t end_offset);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than capture.proto nests its messages */
static bool scan_delimited(struct scan *scan, const struct tally *tally,
			   const ProtobufCFieldDescriptor *field, uint64_t end_offset)
{
	if (!field || field->type == PROTOBUF_C_TYPE_BYTES)
		return scan_bytes(scan, end_offset);
	if (field->type != PROTOBUF_C_TYPE_MESSAGE)
		return scan_column(scan, tally, field, end_offset);

	const ProtobufCMessageDescriptor *inner = field->descriptor;

	/* protobuf-c would merge the two, and copy all the columns again for each further one. */
	if (field->label != PROTOBUF_C_LABEL_REPEATED &&
	    tally->seen_fields >> (field - tally->message->fields) & 1)
		return false;
	scan->thread_cnt += inner == &pvp__thread__descriptor;

	bool is_samples = inner == &pvp__samples__descriptor ||
			  is_capture_field(tally, field, offsetof(Pvp__Capture, sample_rows));

	if (is_samples)
		scan->free_column_cnt = FREE_COLUMNS_MAX;

	bool goes_on = charge(scan, inner->sizeof_message + model_bytes_of(inner)) &&
		       scan_message(scan, inner, end_offset);

	if (is_samples)
		scan->free_column_cnt = 0;
	return goes_on;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool scan_field(struct scan *scan, struct tally *tally, uint64_t end_offset)
{
	uint64_t tag, value;

	if (!read_varint(scan, end_offset, &tag) || tag > UINT32_MAX || !(tag >> 3))
		return false;

	const ProtobufCMessageDescriptor *message = tally->message;
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field(message, tag >> 3);
	ProtobufCWireType wire_type = tag & 7;
	bool is_delimited = wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	bool is_list = field && field->label == PROTOBUF_C_LABEL_REPEATED;

	/* A plain value has its place in its message already. */
	if ((++tally->field_cnt > message->n_fields || !field || is_list) &&
	    !charge(scan, FIELD_BYTES))
		return false;
	if (wire_type == PROTOBUF_C_WIRE_TYPE_32BIT || wire_type == PROTOBUF_C_WIRE_TYPE_64BIT) {
		value = wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? sizeof(uint32_t)
								: sizeof(uint64_t);
		return value <= end_offset - scan->offset && scan_bytes(scan, scan->offset + value);
	}
	if ((!is_delimited && wire_type != PROTOBUF_C_WIRE_TYPE_VARINT) ||
	    !read_varint(scan, end_offset, &value))
		return false;
	if (is_delimited && (value > end_offset - scan->offset ||
			     !scan_delimited(scan, tally, field, scan->offset + value)))
		return false;
	if (is_capture_field(tally, field, offsetof(Pvp__Capture, kind)))
		scan->is_traced = value == PVP__KIND__TRACED;
	if (is_capture_field(tally, field, offsetof(Pvp__Capture, has_tasks)))
		scan->has_tasks = value;
	if (field)
		tally->seen_fields |= 1ULL << (field - message->fields);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool scan_message(struct scan *scan, const ProtobufCMessageDescriptor *message,
			 uint64_t end_offset)
{
	struct tally tally = { message };

	while (scan->offset < end_offset) {
		if (!scan_field(scan, &tally, end_offset))
			return false;
	}
	return true;
}

enum capture_cost capture_cost_check(struct body_reader *reader, uint64_t body_sz,
				     uint64_t *left_bytes)
{
	struct scan scan = { reader, .left_bytes = *left_bytes };

	if (!charge(&scan, CAPTURE_CHUNK_COST_BYTES) ||
	    !scan_message(&scan, &pvp__capture__descriptor, body_sz))
		return scan.is_over_limit ? COST_IS_OVER_LIMIT : COST_IS_UNKNOWN;
	*left_bytes = scan.left_bytes;
	return COST_IS_WITHIN_LIMIT;
}
