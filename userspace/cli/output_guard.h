/* Decides whether an output may take the place of the file that has its name. */
#pragma once

#include "util/failure.h"

/* Each also allows a file that is empty, as mktemp's is, unless it is named as Python source. */
enum replaceable {
	REPLACE_NO_CAPTURE, /* for a recording that must not cost an earlier one */
	REPLACE_CAPTURE,
	REPLACE_EXPORT, /* a file that is one, or is named as one */
};

/* `path` has no link as its last part, and `given_path` is the user's name for it. */
bool output_guard_check(const char *path, const char *given_path, enum replaceable replaceable,
			struct failure *failure);
bool output_guard_is_capture(const char *path);
