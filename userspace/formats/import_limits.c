/* docs/formats.md states these figures. */
#include "formats/import_limits.h"

#include "util/input_limits.h"

#define MILLION 1000000UL
#define TEXT_MAX_GIB 4
#define LINES_MAX_MILLIONS 100

/* Past so many lines or nodes, the text must have so many bytes for each. */
#define FREE_LINES_MILLIONS 5
#define LINE_MIN_BYTES 16
#define FREE_NODES_MILLIONS 1
#define NODE_MIN_BYTES 4

/* Work is counted in bytes of text. A line or a frame takes as long as this many. */
#define STEP_WORK_BYTES 32
#define PROCESS_WORK_BYTES 16384UL /* to mask the longest command line */
#define FREE_WORK_BYTES (128UL << 20)
/* A long stack that is repeated to the end of the file packs about 200 to 1, and zeros 1,000. */
#define WORK_PER_STORED_BYTE 384

/* In the import, the model and a report. */
#define NODE_BYTES 100
#define STACK_BYTES 120
#define FRAME_BYTES 250
#define THREAD_BYTES 400

static bool check_size(uint64_t size, uint64_t line_cnt, const char *name, struct failure *failure)
{
	return (size <= (uint64_t)TEXT_MAX_GIB << 30 && line_cnt <= LINES_MAX_MILLIONS * MILLION) ||
	       fail(failure,
		    "%s has more than the limit of %d GiB of text, or of %d million lines. Split "
		    "it at line ends, and name all the parts.",
		    name, TEXT_MAX_GIB, LINES_MAX_MILLIONS);
}

bool import_limits_check_file(const struct input_stream *stream, struct failure *failure)
{
	return check_size(input_stream_file_size(stream), 0, input_stream_name(stream), failure);
}

static bool check_density(const struct line_reader *reader, uint64_t node_cnt, const char *name,
			  struct failure *failure)
{
	if (reader->number > FREE_LINES_MILLIONS * MILLION &&
	    reader->read_sz < LINE_MIN_BYTES * reader->number)
		return fail(failure,
			    "%s has more than the limit of %d million lines that average under %d "
			    "bytes. Take out the blank ones, and add up equal stacks.",
			    name, FREE_LINES_MILLIONS, LINE_MIN_BYTES);
	if (node_cnt > FREE_NODES_MILLIONS * MILLION && reader->read_sz < NODE_MIN_BYTES * node_cnt)
		return fail(failure,
			    "%s has more than the limit of %d million frames that average under %d "
			    "bytes. Check that it holds a profiler's stacks.",
			    name, FREE_NODES_MILLIONS, NODE_MIN_BYTES);
	return true;
}

static uint64_t estimate_memory_bytes(const struct imported_stacks *stacks)
{
	const struct profile *profile = stacks->profile;

	return (uint64_t)profile->nodes.count * NODE_BYTES +
	       (uint64_t)stacks->stacks.count * STACK_BYTES +
	       (uint64_t)stacks->frames.count * FRAME_BYTES +
	       (uint64_t)profile->threads.count * THREAD_BYTES + profile->strings.text_bytes;
}

bool import_limits_check_memory(const struct imported_stacks *stacks, uint64_t more_bytes,
				uint64_t limit_bytes, struct failure *failure)
{
	return estimate_memory_bytes(stacks) + more_bytes <= limit_bytes ||
	       fail(failure,
		    "would take more than the limit of %u MiB of memory for a file of its size. "
		    "Convert it to collapsed stacks.",
		    (unsigned int)(limit_bytes >> 20));
}

static bool check_packing(const struct line_reader *reader, const struct imported_stacks *stacks,
			  const char *name, struct failure *failure)
{
	uint64_t stored_bytes = input_stream_stored_bytes(reader->stream);
	uint64_t work_bytes = reader->read_sz +
			      STEP_WORK_BYTES * (reader->number + stacks->parsed_frame_cnt) +
			      PROCESS_WORK_BYTES * stacks->profile->processes.count;

	return !input_stream_is_gzipped(reader->stream) ||
	       (work_bytes <= FREE_WORK_BYTES + WORK_PER_STORED_BYTE * stored_bytes &&
		estimate_memory_bytes(stacks) <= input_memory_limit_bytes(stored_bytes)) ||
	       fail(failure,
		    "%s unpacks to more than the limit for a gzip file of its size. If you trust "
		    "it, unpack it with gunzip first.",
		    name);
}

bool import_limits_check(const struct line_reader *reader, const struct imported_stacks *stacks,
			 struct failure *failure)
{
	const char *name = input_stream_name(reader->stream);

	return check_size(reader->read_sz, reader->number, name, failure) &&
	       check_density(reader, stacks->profile->nodes.count, name, failure) &&
	       check_packing(reader, stacks, name, failure);
}
