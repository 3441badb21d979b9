/* Stops the reading of text that costs far more time or memory than any profiler's of its size. */
#pragma once

#include "formats/import_stack.h"
#include "util/line_reader.h"

/* Before reading, for a file whose size is known. */
bool import_limits_check_file(const struct input_stream *stream, struct failure *failure);
/* At each line. It judges by what has been read, so a pipe needs no end to be refused. */
/* For a format that is read whole. The failure is worded to follow the file's name. */
bool import_limits_check_memory(const struct imported_stacks *stacks, uint64_t more_bytes,
				uint64_t limit_bytes, struct failure *failure);
bool import_limits_check(const struct line_reader *reader, const struct imported_stacks *stacks,
			 struct failure *failure);
