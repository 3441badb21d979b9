/* The file that cProfile writes and Python's pstats reads. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void pstats_write(FILE *out, const struct profile *profile, const struct view *view);
