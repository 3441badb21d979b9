/* Tells the format of another profiler's file from its first bytes. */
#pragma once

#include "util/failure.h"

#include <stddef.h>

enum file_format {
	FORMAT_COLLAPSED, /* or none that is known */
	FORMAT_PPROF,
	FORMAT_SPEEDSCOPE,
};

/* A NUL must follow the bytes. Fails for a format that has to be converted, and says how. */
bool import_format_find(const char *start, size_t size, const char *name, enum file_format *out,
			struct failure *failure);
