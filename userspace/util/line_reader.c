#include "util/line_reader.h"

#include "util/alloc.h"
#include "util/text_file.h"

#include <string.h>

#define CHUNK_BYTES (1024UL * 1024)

void line_reader_init(struct line_reader *reader, struct input_stream *stream, size_t line_max_sz)
{
	*reader = (struct line_reader){ stream, line_max_sz };
	/* With room for a CR that waits for its LF, and for the NUL that ends a search. */
	reader->buffer = alloc_zeroed(line_max_sz + CHUNK_BYTES + 2, 1);
	reader->next = reader->end = reader->buffer;
}

void line_reader_free(struct line_reader *reader)
{
	free(reader->buffer);
}

bool line_reader_fill(struct line_reader *reader, struct failure *failure)
{
	size_t kept_sz = reader->end - reader->next;

	reader->next = memmove(reader->buffer, reader->next, kept_sz);

	ssize_t size =
		input_stream_read(reader->stream, reader->buffer + kept_sz, CHUNK_BYTES, failure);

	if (size < 0)
		return false;
	reader->read_sz += size;
	reader->has_ended = (size_t)size < CHUNK_BYTES;
	reader->end = reader->buffer + kept_sz + size;
	*reader->end = '\0';
	return true;
}

enum line_status line_reader_next(struct line_reader *reader, char **out_line,
				  struct failure *failure)
{
	reader->number++;
	for (;;) {
		char *line = reader->next, *stop = line + strcspn(line, "\r\n");

		if (!*stop && stop < reader->end)
			return LINE_HAS_NUL;
		if ((size_t)(stop - line) > reader->line_max_sz)
			return LINE_TOO_LONG;
		if (line == reader->end && reader->has_ended)
			return LINE_NO_MORE;
		if (stop + (*stop == '\r') < reader->end || reader->has_ended) {
			/* On any line, since files may have been joined. */
			*out_line = line + text_file_bom_size(line, stop - line);
			reader->next = text_file_end_line(stop);
			return LINE_READ;
		}
		if (!line_reader_fill(reader, failure))
			return LINE_UNREADABLE;
	}
}

char *line_reader_take_all(struct line_reader *reader, size_t max_sz, size_t *out_sz,
			   struct failure *failure)
{
	char *bytes;
	FILE *all = alloc_stream(&bytes, out_sz);
	bool is_read = true;

	for (;;) {
		reader->next += fwrite(reader->next, 1, reader->end - reader->next, all);
		if (reader->read_sz > max_sz || input_stream_file_size(reader->stream) > max_sz)
			is_read = fail(failure,
				       "%s has more than the limit of %zu MiB for its format. "
				       "Convert it to collapsed stacks.",
				       input_stream_name(reader->stream), max_sz >> 20);
		if (!is_read || reader->has_ended || !(is_read = line_reader_fill(reader, failure)))
			break;
	}
	fclose(all);
	if (is_read)
		return bytes;
	free(bytes);
	return NULL;
}
