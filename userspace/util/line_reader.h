/* Cuts a stream of any length into lines, in a fixed amount of memory. */
#pragma once

#include "util/input_stream.h"

struct line_reader {
	struct input_stream *stream;
	size_t line_max_sz;
	uint64_t number;  /* of the last line, from 1 */
	uint64_t read_sz; /* of all the text so far */
	char *buffer;
	char *next;
	char *end;
	bool has_ended;
};

enum line_status {
	LINE_READ,
	LINE_NO_MORE,
	LINE_UNREADABLE, /* only this one sets the failure */
	LINE_TOO_LONG,
	LINE_HAS_NUL,
};

void line_reader_init(struct line_reader *reader, struct input_stream *stream, size_t line_max_sz);
void line_reader_free(struct line_reader *reader);
/* A line ends at LF, CRLF or CR, and has no byte order mark. It is valid until the next call. */
enum line_status line_reader_next(struct line_reader *reader, char **out_line,
				  struct failure *failure);
/* Reads on, so that the bytes from `next` to `end` can be looked at. */
bool line_reader_fill(struct line_reader *reader, struct failure *failure);
/* For a file that turns out not to be made of lines. Returns the rest, for the caller to free. */
char *line_reader_take_all(struct line_reader *reader, size_t max_sz, size_t *out_sz,
			   struct failure *failure);
