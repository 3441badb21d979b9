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
