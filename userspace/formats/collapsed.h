/* Collapsed stacks: tid:TID;FILE:QUALNAME:LINE;... MICROSECONDS */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void collapsed_write(FILE *out, const struct profile *profile, const struct view *view,
		     bool whole_paths);
