/* A profile in pprof's format, gzipped. It has both clocks; the view's is the default. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void pprof_write(FILE *out, const struct profile *profile, const struct view *view);
