/* A profile's timeline as Chrome's trace events, for Perfetto and speedscope. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void chrome_write(FILE *out, const struct profile *profile, const struct view *view,
		  bool whole_paths);
